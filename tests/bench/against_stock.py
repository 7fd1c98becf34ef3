"""The workloads that both routers run. Each returns its figures by name."""

import time

from tests.bench.meters import CpuShare, memory_mb
from tests.bench.site import idle_job, site
from tests.support.hooks import add_hooks
from tests.support.routing import ROUTES, job

HELD = "hold = true\n"


def lone(router):
    with site(router) as place:
        place.start_router()
        originals = place.trickle(40, gap=0.6)
        place.submits.wait_for(2 * len(originals))
        return {"lone": place.median_latency_ms(originals)}


def burst(router):
    with site(router) as place:
        place.start_router()
        pool = place.pool
        users = (pool.users[0], pool.users[-1])
        originals = [each for u in users for each in pool.submit(idle_job(extra=HELD), u, 2500)]
        return {"burst": place.release_rate(originals)}


def clusters(router, name="clusters", translate=None):
    with site(router) as place:
        pool = place.pool
        if translate:
            pool.configure("JOB_ROUTER_HOOK_KEYWORD = K")
            add_hooks(pool, "K", translate=translate)
        place.start_router()
        users = (pool.users[0], pool.users[-1])
        originals = [pool.submit(idle_job(extra=HELD), users[n % 2])[0] for n in range(600)]
        return {name: place.release_rate(originals)}


def hooked(router):
    return clusters(router, "hooked", translate="sed 1,2d")


def whole_life(router):
    """With no router, the same jobs are submitted straight to the scheduler universe."""
    direct = "universe = scheduler\nrequirements = true\n" if router is None else ""
    with site(router, "JOB_ROUTER_ROUTE_NAMES =\n" + ROUTES + "SCHEDD_MIN_INTERVAL = 1") as place:
        place.start_router()
        pool, started = place.pool, time.monotonic()
        originals = pool.submit(job("run", extra=direct), count=1000)
        history, jobs = pool.dir / "spool/history", 2000 if router else 1000
        while not history.exists() or history.read_bytes().count(b"\n*** ") < jobs:
            time.sleep(0.25)
        seconds = time.monotonic() - started
        if router:
            place.copies(originals, ("condor_history",))
        if (pool.home() / "job.log").read_text().count("Job terminated") != len(originals):
            raise AssertionError(f"{router} did not log every job's end exactly once")
        return {"whole_life": len(originals) / seconds}


def large_queue(router):
    with site(router, large=True) as place:
        place.start_router()
        time.sleep(20)
        at_rest = CpuShare(place.router_pid)
        time.sleep(45)
        figures = {"rest_cpu": at_rest.read(), "rest_memory": memory_mb(place.router_pid)}
        schedd = CpuShare(place.pool.schedd_pid)
        originals = place.trickle(200, gap=0.2)
        place.submits.wait_for(2 * len(originals))
        figures["schedd_cpu"] = schedd.read()
        return figures | {"arriving": place.median_latency_ms(originals)}
