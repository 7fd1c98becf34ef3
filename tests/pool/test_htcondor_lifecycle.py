"""evrouter reloads, stops and logs when HTCondor's own daemons do."""

import os
import signal
import sys
from pathlib import Path

import pytest

from tests.harness import Router, wait_until
from tests.support.commands import explained, report, text
from tests.support.routing import ROUTES, copy_of, finished, job, route

EVROUTER = Path(sys.executable).with_name("evrouter")


def under_the_master(pool):
    """A router that the master has started. The harness only talks to it."""
    router = Router(pool)
    pool.configure(f"""
        DAEMON_LIST = $(DAEMON_LIST) JOB_ROUTER
        JOB_ROUTER = {EVROUTER}
        JOB_ROUTER_ARGS = run
        JOB_ROUTER_ENVIRONMENT = "PYTHONPATH={os.environ.get("PYTHONPATH", "")}"
        EVROUTER_METRICS_ADDRESS = {router.address}
    """)
    pool.reconfig()
    wait_until(lambda: "ready, with" in pool.daemon_log("JobRouterLog"), 60)
    return router


def has_ended(pid):
    return not Path(f"/proc/{pid}").exists()


def router_ads(pool):
    constraint = 'MyType == "Job_Router"'
    return pool.run(
        "condor_status", "-any", "-const", constraint, "-af", "Name", check=False
    ).stdout


@pytest.mark.main_path
def test_condor_reconfig_reloads_and_status_names_what_is_not_loaded(make_pool, start_router):
    pool = make_pool(ROUTES)
    router = start_router(pool)
    (pool.dir / "config.d/50-local~").write_text("an editor's backup")
    assert report(router, "status")["changed_files"] == []
    (drain := pool.dir / "config.d/99-drain").write_text("JOB_ROUTER_MAX_JOBS = 0\n")
    assert f"Changed on disk, and not loaded: {drain}" in text(router, "status")

    pool.reconfig()
    wait_until(lambda: "reloaded" in router.log)
    [waiting] = pool.submit(job())
    explained(router, waiting, "router_max_jobs")
    assert report(router, "status")["changed_files"] == []
    drain.unlink()
    assert report(router, "status")["changed_files"] == [str(drain)]
    pool.reconfig()
    copy_of(pool, waiting)


@pytest.mark.main_path
def test_it_obeys_the_master(make_pool):
    pool = make_pool(ROUTES)
    hook = pool.script(
        "hook", 'sed 1,/^------/d; echo "Blocked = \\"$(grep SigBlk /proc/self/status)\\""'
    )
    pool.configure(f"JOB_ROUTER_HOOK_KEYWORD = K\nK_HOOK_TRANSLATE_JOB = {hook}")
    router = under_the_master(pool)
    assert pool.job(copy_of(pool, pool.submit(job())[0]))["Blocked"].endswith("0" * 16)
    assert finished(pool, pool.submit(job("run"))[0])["ExitCode"] == 0

    pool.configure(route("later"))
    pool.reconfig()
    copy_of(pool, pool.submit(job("later"))[0])
    assert pool.daemon_log("JobRouterLog").count("reloaded") == 1

    for starts, how in enumerate(("-graceful", "-fast"), 1):
        pid = report(router, "status")["pid"]
        pool.run("condor_off", how, "-daemon", "job_router")
        wait_until(lambda pid=pid: has_ended(pid))
        assert pool.daemon_log("JobRouterLog").count("stopped; routed jobs") == starts
        pool.run("condor_on", "-daemon", "job_router")
        wait_until(lambda: router.cli("jobs").returncode == 0)
    assert "Traceback" not in pool.daemon_log("JobRouterLog")


def test_its_log_is_rotated_and_stays_usable_by_stock(make_pool):
    pool = make_pool(ROUTES + "MAX_JOB_ROUTER_LOG = 1 Kb")
    under_the_master(pool)
    pool.submit(job(), count=40)
    wait_until(lambda: "routed" in pool.daemon_log("JobRouterLog.old"))
    [last] = pool.submit(job())
    wait_until(lambda: f"job={last} " in pool.daemon_log("JobRouterLog"))
    assert (pool.dir / "log/JobRouterLog").owner() == (pool.dir / "log").owner()


def test_why_it_cannot_start_under_the_master_is_in_its_log(make_pool):
    pool = make_pool(ROUTES + "JOB_ROUTER_POLLING_PERIOD = soon")
    pool.configure(f"""
        DAEMON_LIST = $(DAEMON_LIST) JOB_ROUTER
        JOB_ROUTER = {EVROUTER}
        JOB_ROUTER_ARGS = run
    """)
    pool.reconfig()
    wait_until(lambda: "must be a number" in pool.daemon_log("JobRouterLog"))


@pytest.mark.parametrize("how", ["exits", "hangs"])
def test_a_stopped_schedd_is_noticed_with_no_job_to_route(make_pool, start_router, how):
    pool = make_pool(ROUTES)
    router, pid = start_router(pool), pool.schedd_pid
    pool.stop_schedd() if how == "exits" else os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: router.metric("evrouter_schedd_up") == 0, 60)
        assert "schedd1: " in router.get("/healthz").text
    finally:
        pool.start_schedd() if how == "exits" else os.kill(pid, signal.SIGCONT)
    wait_until(lambda: router.metric("evrouter_schedd_up") == 1)


def test_a_schedd_that_refuses_every_submit_is_a_problem(make_pool, start_router):
    pool = make_pool(
        ROUTES + "SUBMIT_REQUIREMENT_NAMES = Shut\nSUBMIT_REQUIREMENT_Shut = RoutedBy is undefined"
    )
    router = start_router(pool)
    explained(router, pool.submit(job())[0], "cooling_down")
    assert router.get("/healthz").text == "ok\n"
    pool.submit(job(), count=2)
    wait_until(lambda: "schedd1 refuses every submit" in router.get("/healthz").text)
    assert router.metric("evrouter_schedd_refuses_submits") == 1
    pool.configure("SUBMIT_REQUIREMENT_NAMES =")
    pool.reconfig()
    wait_until(lambda: router.metric("evrouter_schedd_refuses_submits") == 0)


def test_the_collector_ad_is_back_after_a_restart(make_pool, start_router):
    pool = make_pool(ROUTES + "JOB_ROUTER.UPDATE_INTERVAL = 3600")
    start_router(pool)
    wait_until(lambda: router_ads(pool))
    pool.run("condor_off", "-fast", "-daemon", "collector")
    wait_until(lambda: not router_ads(pool))
    pool.run("condor_on", "-daemon", "collector")
    wait_until(lambda: router_ads(pool))


def test_a_bad_token_costs_only_its_jobs_and_a_token_file_keeps_its_rights(make_pool, start_router):
    pool = make_pool(
        ROUTES + route("bad", 'SendIDTokens = "bad"') + route("good", 'SendIDTokens = "good"')
    )
    file = pool.home() / "good"
    pool.run("install", "-m", "640", "/dev/null", file, user=pool.users[0])
    before = file.stat()
    pool.configure(f"""
        JOB_ROUTER_CREATE_IDTOKEN_NAMES = bad good missing
        JOB_ROUTER_CREATE_IDTOKEN_bad = sub = "unclosed
        JOB_ROUTER_CREATE_IDTOKEN_good = dir = "{pool.home()}"
    """)
    router = start_router(pool)
    copy_of(pool, pool.submit(job("good"))[0])
    answer = explained(router, pool.submit(job("bad"))[0], "cooling_down")
    assert "it needs the token bad" in answer["summary"]
    assert "JOB_ROUTER_CREATE_IDTOKEN_missing is not set" in router.get("/healthz").text
    after = file.stat()
    assert after.st_size > 0
    assert (after.st_uid, after.st_gid, after.st_mode) == (
        before.st_uid,
        before.st_gid,
        before.st_mode,
    )
