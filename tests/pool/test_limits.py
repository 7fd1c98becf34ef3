"""Limits hold at every moment, and a freed place is taken without waiting for a timer."""

import pytest

from tests.harness import wait_until
from tests.support.invariants import most_at_once
from tests.support.routing import ROUTES, copy_of, id_of, job, route

NO_TIMERS = "JOB_ROUTER_POLLING_PERIOD = 3600\n"


@pytest.mark.parametrize(
    ("config", "body", "reason"),
    [
        ("", "MaxJobs = 3", "max_jobs"),
        ("", "MaxIdleJobs = 3", "max_idle_jobs"),
        ("JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE = 3", "", "max_jobs"),
        ("JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE = 3", "", "max_idle_jobs"),
        ("JOB_ROUTER_MAX_JOBS = 3", "", "router_max_jobs"),
    ],
)
def test_a_limit_holds_across_a_restart_and_frees_its_places(
    make_pool, start_router, config, body, reason
):
    pool = make_pool(route("small", body) + NO_TIMERS + config)
    router = start_router(pool)
    originals = pool.submit(job("small"), count=8)
    for original in originals[:3]:
        copy_of(pool, original)
    router.kill()
    router.start()
    wait_until(lambda: router.metric("evrouter_waiting_jobs", reason=reason) == 5)
    pool.run("condor_rm", *originals[:2])
    for original in originals[3:5]:
        copy_of(pool, original)
    assert router.metric("evrouter_waiting_jobs", reason=reason) == 3
    assert most_at_once(pool) == {"small": 3}


def test_running_jobs_free_idle_places_but_not_others(make_pool, start_router):
    body = "SET Requirements true\nMaxJobs = 5\nMaxIdleJobs = 2"
    pool = make_pool(ROUTES + route("small", body, universe="scheduler") + NO_TIMERS)
    router = start_router(pool)
    pool.submit(job("small", 600), count=9)
    wait_until(lambda: router.metric("evrouter_pairs", state="running") == 5)
    assert most_at_once(pool) == {"small": 5}


def test_a_full_route_overflows_into_the_next_that_matches(make_pool, start_router):
    both = 'Want == "any"'
    pool = make_pool(route("a", "MaxJobs = 2", requirements=both) + route("b", requirements=both))
    start_router(pool)
    originals = pool.submit(job("any"), count=5)
    assert [pool.job(copy_of(pool, each))["RouteName"] for each in originals] == list("aabbb")


def test_round_robin_spreads_jobs(make_pool, start_router):
    routes = "".join(route(name, requirements="true") for name in "abc")
    pool = make_pool(routes + "JOB_ROUTER_ROUND_ROBIN_SELECTION = true")
    start_router(pool)
    originals = pool.submit(job(), count=9)
    names = [pool.job(copy_of(pool, each))["RouteName"] for each in originals]
    assert sorted(names) == list("aaabbbccc")


def test_the_source_constraint_and_the_name_apply(make_pool, start_router):
    pool = make_pool(ROUTES + "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = ProcId == 1\nJOB_ROUTER_NAME = x")
    start_router(pool)
    _, second, _ = pool.submit(job(), count=3)
    copy = copy_of(pool, second)
    assert [id_of(ad) for ad in pool.jobs('RoutedBy == "x"')] == [copy]
