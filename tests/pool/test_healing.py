"""What was given up is tried again, and a schedd that is down holds up only what needs it."""

import pytest

from tests.harness import wait_until
from tests.support.commands import explained
from tests.support.processes import patched
from tests.support.routing import (
    IMPERSONATE,
    ROUTES,
    copy_of,
    events,
    every_copy,
    finished,
    job,
    route,
    wait_for,
)


def test_a_queue_log_that_was_given_up_is_used_again(make_pool, start_router):
    pool = make_pool(ROUTES + "JOB_ROUTER_POLLING_PERIOD = 0.3")
    folder = pool.dir / "mounted"
    pool.configure(f"JOB_ROUTER_SCHEDD1_JOB_QUEUE_LOG = {folder}/job_queue.log")
    router = start_router(pool)
    [first] = pool.submit(job())
    copy_of(pool, first)
    assert router.metric("evrouter_log_usable", log="queue") == 0
    folder.symlink_to(pool.dir / "spool")
    wait_until(lambda: router.get("/healthz").text == "ok\n")
    queries = router.metric("evrouter_schedd_call_duration_seconds_count", call="query")
    [second] = pool.submit(job())
    copy_of(pool, second)
    pool.run("condor_rm", first)
    finished(pool, first)
    assert every_copy(pool) == [first, second]
    assert router.metric("evrouter_schedd_call_duration_seconds_count", call="query") <= queries + 3


def test_logs_are_followed_where_inotify_is_silent(make_pool, start_router, tmp_path):
    pool = make_pool(ROUTES + "QUEUE_CLEAN_INTERVAL = 2")
    silent = "import asyncinotify; asyncinotify.Inotify.add_watch = lambda *_: None"
    router = start_router(pool, env=patched(tmp_path, silent))
    for _ in range(3):
        assert finished(pool, pool.submit(job("run"))[0])["ExitCode"] == 0
    assert router.get("/healthz").text == "ok\n"


@pytest.mark.parametrize("restart", [False, True])
def test_jobs_with_no_copy_are_served_while_the_second_schedd_is_down(
    make_pool, start_router, restart
):
    far = make_pool(IMPERSONATE)
    edit = route("edit", 'EditJobInPlace = true\nSET Want "done"')
    pool = make_pool(ROUTES + edit + f"JOB_ROUTER_SCHEDD2_SPOOL = {far.dir}/spool\n")
    router = start_router(pool)
    far.stop_schedd()
    removed, held, doomed, kept = pool.submit(job(extra="periodic_remove = Doomed"), count=4)
    for each in (removed, held, doomed, kept):
        explained(router, each, "schedd_down")
    wait_for(pool, pool.submit(job("edit"))[0], Want="done")
    if restart:
        router.stop()
        router.start(wait=False)
    pool.run("condor_rm", removed)
    pool.run("condor_hold", held)
    pool.run("condor_qedit", doomed, "Doomed", "true")
    for each in (removed, doomed):
        assert finished(pool, each)["JobStatus"] == 3
    assert [events(pool.home() / "job.log", each) for each in (removed, held)] == [[0, 9], [0, 12]]
    far.start_schedd()
    copy_of(pool, kept, destination=far)
    assert every_copy(far) == [kept]
    assert "EvrouterFailures" not in pool.job(kept)
