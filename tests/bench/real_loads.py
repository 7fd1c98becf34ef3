"""Loads that large sites have: routes on the clock, patterns, late materialization, many users."""

import time

from tests.bench.against_stock import HELD
from tests.bench.meters import CpuShare, QueueLog, cpu_seconds
from tests.bench.site import EVROUTER, idle_job, site
from tests.support.routing import route

NO_ROUTES = "JOB_ROUTER_ROUTE_NAMES =\n"
# Two polls of the stock router at its default.
REST = 20


def _with_site_lists(pool, count):
    """Each job has a list of its own, and has waited a time of its own, of up to an hour."""
    own = f"""
near = $(Process) % 8
since = {int(time.time())} - $(Process)
+Since = $INT(since)
+Sites = "T1_$(Cluster)_$(Process),T2_$INT(near)_Main,T3_Far_$(Process)"
"""
    for number in range(count // 3000):
        pool.submit(idle_job("list", own), pool.users[number % len(pool.users)], 3000)


def thirty_thousand(pool):
    _with_site_lists(pool, 30_000)


def twenty_four_thousand(pool):
    _with_site_lists(pool, 24_000)


def _cpu_at_rest(router, config, queue):
    with site(router, config, queue) as place:
        place.settle()
        return CpuShare(place.router_pid).after(REST)


def clock_routes(router):
    waits = (
        "time() - Since > 86400",
        "Since + 24 * 3600 < time()",
        "(time() - Since) / 3600 >= 24",
    )
    routes = "".join(
        route(f"r{n}", requirements=f'stringListMember("T2_{n}_Main", Sites) && {waits[n % 3]}')
        for n in range(8)
    )
    return {"clock_routes": _cpu_at_rest(router, NO_ROUTES + routes, thirty_thousand)}


def clock_constraint(router):
    config = "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = time() - Since > 86400\n"
    return {"clock_constraint": _cpu_at_rest(router, config, twenty_four_thousand)}


def _lone_jobs(place, queued, others=()):
    """The longest that one of ten waits for its copy, in ms."""
    lone = place.trickle(10, gap=0.4)
    place.submits.wait_for(queued + 2 * len(lone) + len(others))
    copies, at = place.copies([*others, *lone]), place.submits.time_of
    return 1000 * max(at(copies[each]) - at(each) for each in lone)


def costly_user(router):
    test = 'member("here", Allowed) || time() - QDate > 86400'
    names = ", ".join(f'"site_{n:06d}"' for n in range(10_000))
    pattern = 'regexp("^[0-9]+ 0$", Args) && Want == "wait"'
    config = NO_ROUTES + route("list", requirements=test) + route("own", requirements=pattern)
    with site(router, config) as place:
        pool, figures = place.pool, {}
        place.start_router()
        pool.submit(idle_job("nothing", f"+Allowed = {{{names}}}"), pool.users[-1], 200)
        if router == EVROUTER:
            figures["beside_costly"] = _lone_jobs(place, 200)
            while CpuShare(place.router_pid).after(3) > 1:
                pass
        return figures | {"costly_cpu": CpuShare(place.router_pid).after(REST)}


def beside_burst(router):
    with site(router) as place:
        place.start_router()
        many = place.pool.submit(idle_job(extra=HELD), place.pool.users[-1], 20_000)
        time.sleep(3)
        place.pool.run("condor_release", "-all")
        return {"beside_burst": _lone_jobs(place, len(many), many)}


def patterns(router):
    body = (
        'EditJobInPlace = true\nEVALSET Sites strcat(Sites, ",T2_Overflow_{0}")\nSET Widened true'
    )
    test = 'Widened =!= true && regexp("T2_{0}_[A-Z][a-z]+", Sites)'
    routes = "".join(route(f"r{n}", body.format(n), requirements=test.format(n)) for n in range(8))
    with site(router, NO_ROUTES + routes, twenty_four_thousand) as place:
        jobs = place.pool.run("condor_q", "-allusers", "-af:j", "JobStatus").stdout.split()[::2]
        log = QueueLog(place.pool)
        place.start_router()
        log.wait_for(jobs, "Widened")
        return {"patterns": cpu_seconds(place.router_pid)}


def late_materialization(router):
    """Each job that is removed makes room for a new one."""
    with site(router) as place:
        pool = place.pool
        pool.run(
            "condor_submit",
            "-",
            input=idle_job("nothing", "max_materialize = 20000\nqueue 30000"),
            user=pool.users[0],
        )
        place.submits.wait_for(20_000)
        place.settle()
        share, started = CpuShare(place.router_pid), time.monotonic()
        for proc in range(100):
            pool.run("condor_rm", f"1.{proc}")
            time.sleep(max(started + 0.2 * (proc + 1) - time.monotonic(), 0))
        place.submits.wait_for(20_090)
        return {"materialization": share.read()}
