"""`run --dry-run` says what it would do, and does none of it."""

import json

import pytest

from tests.harness import wait_until
from tests.support.commands import state_folder, text
from tests.support.routing import ROUTES, copy_of, every_copy, job, route


def start_dry_run(start_router, pool):
    router = start_router(pool, "--dry-run", wait=False)
    wait_until(lambda: "following the queue" in router.log)
    return router


def said(router, job_id, words):
    def line():
        lines = router.log.splitlines()
        return next((each for each in lines if f"job={job_id} " in each and words in each), None)

    return wait_until(line)


@pytest.mark.main_path
def test_nothing_is_changed_and_no_hook_runs(make_pool, start_router):
    pool = make_pool(
        ROUTES
        + route("one", "MaxJobs = 1\n  SET Site 1")
        + route("edit", "EditJobInPlace = true\n  MaxIdleJobs = 1\n  SET Site 2")
        + "JOB_ROUTER_POLLING_PERIOD = 0.2\n"
    )
    trace = pool.home() / "hook-ran"
    pool.configure(f"SITE_HOOK_TRANSLATE_JOB = {pool.script('hook', f'touch {trace}')}")
    [before] = pool.submit(job(extra='+HookKeyword = "SITE"'))
    router = start_dry_run(start_router, pool)
    first, second = pool.submit(job("one"), count=2)
    edited = pool.submit(job("edit"), count=3)

    assert "SITE_HOOK_TRANSLATE_JOB (not run)" in said(router, before, "route=wait would route")
    assert "Site" in said(router, first, "route=one would route")
    said(router, second, "would wait: max_jobs")
    for each in edited:
        said(router, each, "would edit in place: changing Site")
    assert router.stop() == 0
    assert router.log.count("would edit in place") == 3
    written = (pool.dir / "spool/job_queue.log").read_text()
    assert not any(name in written for name in (" Evrouter", " Managed ", " Site ", " RoutedBy "))
    assert not trace.exists() and not state_folder(pool).exists()


def test_beside_the_stock_router(make_pool, start_router):
    pool = make_pool(ROUTES + route("one", "MaxJobs = 1") + "JOB_ROUTER_POLLING_PERIOD = 1\n")
    [routed] = pool.submit(job("one"))
    pool.start_stock_router()
    copy = copy_of(pool, routed)
    # A route that is being tried out, and that the stock router has not read.
    pool.configure(route("new"))
    router = start_dry_run(start_router, pool)
    [waiting], [tried] = pool.submit(job("one")), pool.submit(job("new"))

    said(router, waiting, "would wait: max_jobs")
    said(router, tried, "route=new would route")
    [later] = pool.submit(job())
    copy_of(pool, later)
    assert every_copy(pool) == sorted([routed, later])
    assert pool.job(copy)["JobStatus"] == 1
    assert " Evrouter" not in (pool.dir / "spool/job_queue.log").read_text()


def test_beside_evrouter_its_pauses_count_and_its_socket_stays(make_pool, start_router):
    pool = make_pool(ROUTES)
    real = start_router(pool)
    text(real, "pause", "wait")
    dry = start_dry_run(start_router, pool)
    said(dry, pool.submit(job())[0], "would wait: paused")
    dry.stop()
    assert "paused" in text(real, "status")


def test_json_gives_each_decision_as_fields(make_pool, start_router):
    pool = make_pool(ROUTES)
    [original] = pool.submit(job())
    router = start_router(pool, "--dry-run", "--json", wait=False)
    decision = json.loads(said(router, original, "would route"))
    assert (decision["job"], decision["copy"], decision["route"]) == (original, None, "wait")
    assert (decision["what"], decision["owner"]) == ("would route", pool.users[0])
