"""Periodic expressions have the effect that they would have on a job that was never routed."""

import signal
import time

import pytest

from tests.harness import wait_until
from tests.support.hooks import GATE, add_hooks, lines
from tests.support.routing import (
    ROUTES,
    copy_of,
    events,
    every_copy,
    finished,
    job,
    route,
    wait_for,
)

# The schedd's own periodic pass does not come in time to do the router's work.
SLOW_SCHEDD = "SCHEDD.PERIODIC_EXPR_INTERVAL = 3600\n"


def test_a_time_limit_that_ends_the_copy_first_ends_the_job(make_pool, start_router):
    pool = make_pool(ROUTES)
    # The schedd looks every second, and evrouter would not in time.
    router = start_router(pool, env={"_CONDOR_PERIODIC_EXPR_INTERVAL": "3600"})
    limit = "periodic_remove = JobStatus == 2 && time() - EnteredCurrentStatus > 2\n"
    [original] = pool.submit(job("run", 600, limit))
    assert "PeriodicRemove" in finished(pool, original)["RemoveReason"]
    assert every_copy(pool) == [original]
    assert events(pool.home() / "job.log", original) == [0, 1, 9]
    assert router.metric("evrouter_jobs_finished_total", outcome="copy_removed") == 0


def test_a_limit_that_a_user_lifts_is_lifted_on_the_copy_unless_the_route_set_it(
    make_pool, start_router
):
    pool = make_pool(ROUTES + route("strict", "SET PeriodicHold ImageSize < 0"))
    router = start_router(pool)
    limits = "periodic_remove = Late =?= true\nperiodic_hold = Large =?= true\n"
    [original] = pool.submit(job("strict", extra=limits))
    copy = copy_of(pool, original)
    for restart, value in ((False, False), (True, 0)):
        if restart:
            router.stop()
            router.start()
        edits = (f"Periodic{action}={value}" for action in ("Hold", "Remove"))
        pool.run("condor_qedit", original, *edits, user=pool.users[0])
        wait_until(lambda value=value: pool.job(copy)["PeriodicRemove"] is value)
    assert "ImageSize < 0" in pool.job(copy)["PeriodicHold"]


def test_a_periodic_release_that_is_added_later_releases_the_copy(make_pool, start_router):
    pool = make_pool(ROUTES)
    start_router(pool)
    [original] = pool.submit(job(extra="periodic_hold = isString(RoutedBy) && NumHolds =!= 1"))
    copy = wait_for(pool, original, JobStatus=5)["RoutedToJobId"]
    pool.run("condor_qedit", original, "PeriodicRelease=true", user=pool.users[0])
    wait_for(pool, original, JobStatus=1, RoutedToJobId=copy)


@pytest.mark.parametrize(("action", "status"), [("REMOVE", 3), ("RELEASE", 4)])
def test_policy_reaches_a_job_that_is_held_with_its_finished_copy(
    make_pool, start_router, action, status
):
    config = "JOB_ROUTER_HOOK_KEYWORD = K\nEVROUTER_HOOK_ATTEMPTS = 1\n"
    pool = make_pool(f"{ROUTES}{config}SYSTEM_PERIODIC_{action} = JobStatus == 5\n")
    add_hooks(pool, "K", finalize="[ -e once ] || { touch once; exit 75; }")
    start_router(pool)
    [original] = pool.submit(job("run"))
    assert finished(pool, original)["JobStatus"] == status
    assert every_copy(pool) == [original]
    assert events(pool.home() / "job.log", original).count(12) == 1


def test_no_policy_releases_a_users_hold(make_pool, start_router):
    pool = make_pool(f"{ROUTES}JOB_ROUTER_HOOK_KEYWORD = K\nSYSTEM_PERIODIC_RELEASE = true\n")
    add_hooks(pool, "K", finalize=f"echo >> waiting; {GATE}")
    start_router(pool)
    [original] = pool.submit(job("run"))
    wait_until(lambda: lines(pool, "waiting"))
    pool.run("condor_hold", original, user=pool.users[0])
    (pool.home() / "go").touch()
    wait_until(lambda: 12 in events(pool.home() / "job.log", original))
    time.sleep(3)
    wait_for(pool, original, JobStatus=5, Managed="External")


@pytest.mark.parametrize("hooks", [False, True])
def test_a_job_that_policy_is_about_to_remove_gets_no_copy(make_pool, start_router, hooks):
    pool = make_pool(f"{ROUTES}{SLOW_SCHEDD}JOB_ROUTER_HOOK_KEYWORD = K")
    if hooks:
        add_hooks(pool, "K", translate="echo >> translated; exit 1")
    start_router(pool)
    [original] = pool.submit(job(extra="+TimerRemove = 1"))
    assert "TimerRemove" in finished(pool, original)["RemoveReason"]
    assert (every_copy(pool), lines(pool, "translated")) == ([], [])
    assert events(pool.home() / "job.log", original) == [0, 9]


@pytest.mark.parametrize(
    ("rule", "status", "logged"),
    [
        ("REMOVE = JobStatus == 1 && NumJobStarts == 1", 3, [0, 1, 4, 9]),  # as on an HTCondor-CE
        ("REMOVE = RemoteWallClockTime > 0", 3, [0, 1, 4, 9]),  # known once the copy has stopped
        ("HOLD = JobStatus == 1 && NumJobStarts == 1", 5, [0, 1, 4, 12]),
    ],
)
def test_policy_sees_what_a_removed_copy_did_before_there_is_another(
    make_pool, start_router, rule, status, logged
):
    pool = make_pool(f"{ROUTES}{SLOW_SCHEDD}JOB_ROUTER.SYSTEM_PERIODIC_{rule}")
    start_router(pool)
    [original] = pool.submit(job("run", 600, "leave_in_queue = true"))
    copy = wait_for(pool, original, JobStatus=2)["RoutedToJobId"]
    time.sleep(1)
    pool.run("condor_rm", copy)
    assert "EvrouterReason" not in wait_for(pool, original, JobStatus=status, Managed="Schedd")
    assert every_copy(pool) == [original]
    assert events(pool.home() / "job.log", original) == logged


@pytest.mark.parametrize(
    ("state", "rule", "logged"),
    [(2, "NumJobStarts > 0", [0, 1, 9]), (5, 'HoldReason =?= "no disk"', [0, 12, 9])],
)
def test_policy_sees_what_a_copy_did_between_two_looks(
    make_pool, start_router, state, rule, logged
):
    gated = route("gated", "SET Requirements Go =?= true", universe="scheduler")
    pool = make_pool(f"{ROUTES}{gated}JOB_ROUTER.SYSTEM_PERIODIC_REMOVE = {rule}")
    router = start_router(pool)
    [original] = pool.submit(job("gated", 600))
    copy = copy_of(pool, original)
    wait_until(lambda: router.metric("evrouter_pairs", state="idle") == 1)  # the first look
    router.process.send_signal(signal.SIGSTOP)
    try:
        edits = ["Go=true"] if state == 2 else ['HoldReason="no disk"', "JobStatus=5"]
        pool.run("condor_qedit", copy, *edits)
        wait_for(pool, copy, JobStatus=state)
        pool.run("condor_rm", copy)
        finished(pool, copy)
        pool.submit(job("none"))  # makes the schedd flush its queue log
    finally:
        router.process.send_signal(signal.SIGCONT)
    assert "SYSTEM_PERIODIC_REMOVE" in finished(pool, original)["RemoveReason"]
    assert every_copy(pool) == [original]
    assert events(pool.home() / "job.log", original) == logged
