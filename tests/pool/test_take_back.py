"""A job whose copy stays idle comes home, runs once, and has not failed."""

import pytest

from tests.harness import Router, wait_until
from tests.support.commands import explained
from tests.support.routing import (
    NO_QUEUE_LOG,
    copy_of,
    events,
    every_copy,
    finished,
    job,
    route,
    wait_for,
)

FAST = "SCHEDD_INTERVAL = 1\nPERIODIC_EXPR_INTERVAL = 1\n"


@pytest.mark.main_path
@pytest.mark.parametrize("settings", ["", NO_QUEUE_LOG], ids=["log", "queries"])
def test_an_idle_copy_is_taken_back_and_the_job_gets_its_turn_at_home(
    make_pool, start_router, settings
):
    routes = (route(name, "TakeBackAfter = 8", requirements="true") for name in ("abroad", "far"))
    pool = make_pool(FAST + settings + "".join(routes))
    router = start_router(pool)
    [original] = pool.submit(job("abroad"))
    copy = copy_of(pool, original)
    router.restart()
    assert "taken back from route abroad" in explained(router, original, "taken_back")["summary"]
    ad = wait_for(pool, original, Managed="Schedd", JobStatus=1)
    assert not {"EvrouterFailures", "EvrouterReason", "LastRouteName0"} & set(ad)
    assert finished(pool, copy)["JobStatus"] == 3
    assert events(pool.home() / "job.log", original) == [0]
    assert router.metric("evrouter_jobs_finished_total", outcome="taken_back") == 1
    assert (
        pool.job(copy_of(pool, original, other_than=copy))["QDate"] >= ad["EvrouterTakenBackAt"] + 8
    )


def test_copies_that_start_as_their_time_ends_run_once(make_pool, start_router):
    # Each copy may start a little later than the last, so that some meet their take-back.
    abroad = route(
        "abroad",
        "TakeBackAfter = 4\n  MaxIdleJobs = 200\n  SET Requirements time() >= QDate + Wait",
        requirements="EvrouterTakenBackAt is undefined",
    )
    pool = make_pool(FAST + abroad + "SCHEDD_ENABLE_PER_USER_MATCH_LIMITS = false", startds=1)
    router = start_router(pool)
    script = pool.script("work", f"echo $1 >> {pool.home()}/runs")
    extra = f"executable = {script}\narguments = $(Process)\n+Wait = $(Process) / 10\n"
    pool.submit(job(extra=extra + "requirements = MY.EvrouterTakenBackAt > 0"), count=60)
    wait_until(lambda: not pool.jobs(), 200)
    assert sorted(map(int, (pool.home() / "runs").read_text().split())) == list(range(60))
    assert len(every_copy(pool)) == 60
    assert router.metric("evrouter_jobs_finished_total", outcome="taken_back") >= 10


def test_a_copy_that_has_run_is_not_taken_back(make_pool, start_router):
    once = "TakeBackAfter = 15\n  SET Requirements MY.Go =?= true"
    pool = make_pool(FAST + route("abroad", once), startds=1)
    router = start_router(pool)
    [evicted] = pool.submit(job("abroad", 600, "+Go = true"))
    wait_for(pool, copy := copy_of(pool, evicted), JobStatus=2)
    wait_for(pool, evicted, JobStatus=2)
    pool.run("condor_qedit", copy, "Go", "false")
    pool.run("condor_vacate_job", "-fast", copy)
    wait_for(pool, evicted, JobStatus=1)
    [later] = pool.submit(job("abroad"))
    wait_until(lambda: "EvrouterTakenBackAt" in pool.job(later), 60)
    assert copy_of(pool, evicted) == copy
    assert router.metric("evrouter_jobs_finished_total", outcome="taken_back") == 1


def test_a_grid_route_cannot_take_jobs_back(make_pool):
    pool = make_pool(route("grid", 'GridResource = "batch slurm"\n  TakeBackAfter = 60', "grid"))
    assert "TakeBackAfter could run a job twice" in Router(pool).cli("check").stdout
