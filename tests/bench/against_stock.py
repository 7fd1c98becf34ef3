"""The workloads that both routers run. Each returns its figures by name."""

import json
import sys
import time

from tests.bench.meters import CpuShare, QueueLog, cpu_seconds, memory_mb
from tests.bench.site import idle_job, large_queue, site
from tests.support.hooks import add_hooks
from tests.support.processes import stopped
from tests.support.routing import job, route

HELD = "hold = true\n"


def lone(router):
    with site(router) as place:
        place.start_router()
        originals = place.trickle(40, gap=0.37)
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
    # A schedd starts 200 such jobs in a cycle, which by default is five minutes long.
    cycles = "SCHEDD_INTERVAL = 1\nSCHEDD_MIN_INTERVAL = 1\n"
    with site(router, cycles + route("run", "SET Requirements true", "scheduler")) as place:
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


USAGE = (
    "RemoteUserCpu RemoteSysCpu ImageSize ResidentSetSize DiskUsage BytesSent BytesRecvd CpusUsage"
)
_WRITE = """
import json, sys, htcondor2
from evrouter.classad.job import JobId
from evrouter.schedd.worker.qmgmt import Transaction
with Transaction(open(htcondor2.param["SCHEDD_ADDRESS_FILE"]).readline().strip()) as transaction:
    for job, values in json.load(sys.stdin).items():
        transaction.set(JobId.parse(job), values)
    transaction.commit()
"""


def _catch_up(place, count, values_of, last_written):
    """The CPU seconds of the router and of the schedd, to mirror changes made while it stood."""
    pool, log = place.pool, QueueLog(place.pool)
    place.start_router()
    originals = pool.submit(idle_job(), count=count)
    log.wait_for(originals, "RoutedToJobId")
    edits = {copy: values_of(n) for n, copy in enumerate(place.copies(originals).values())}
    time.sleep(3)
    pids = (place.router_pid, pool.schedd_pid)
    with stopped(place.router_pid):
        pool.run(sys.executable, "-c", _WRITE, input=json.dumps(edits))
        log, before = QueueLog(pool), list(map(cpu_seconds, pids))
    log.wait_for(originals, last_written)
    time.sleep(0.5)
    return [cpu_seconds(pid) - start for pid, start in zip(pids, before, strict=True)]


def usage(router):
    def values_of(number):
        return {name: str(1000 + 9 * number + n) for n, name in enumerate(USAGE.split())}

    with site(router) as place:
        ours, schedds = _catch_up(place, 3000, values_of, "CpusUsage")
        return {"usage_cpu": ours, "usage_schedd": schedds}


def mass_hold(router):
    def values_of(number):
        return {"JobStatus": "5", "HoldReason": f'"reason {number}"', "HoldReasonCode": "21"}

    with site(router, queue=large_queue) as place:
        return {"mass_hold": _catch_up(place, 500, values_of, "HoldReason")[1]}


def at_rest(router):
    with site(router, queue=large_queue) as place:
        place.settle()
        figures = {"rest_cpu": CpuShare(place.router_pid).after(20)}
        schedd = CpuShare(place.pool.schedd_pid)
        originals = place.trickle(75, gap=0.2)
        place.submits.wait_for(2 * len(originals))
        figures |= {"schedd_cpu": schedd.read(), "memory": memory_mb(place.router_pid)}
        return figures | {"arriving": place.median_latency_ms(originals)}
