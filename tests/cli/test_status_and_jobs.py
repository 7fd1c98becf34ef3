"""`status` and `jobs`, for administrators, users, terminals and scripts."""

import json
import os
import pty
import signal
import subprocess

import pytest

from tests.harness import wait_until
from tests.harness.accounts import daemon_account
from tests.support.commands import report, text
from tests.support.routing import ROUTES, copy_of, job, route, wait_for

# Only with a source constraint does a job that matches no route count as waiting.
ALL_WANTED = ROUTES + "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = true\n"


def on_a_terminal(router, *args, **variables):
    ours, theirs = pty.openpty()
    env = {name: value for name, value in router.env.items() if name != "NO_COLOR"} | variables
    subprocess.run([router.program, *args], env=env, stdout=theirs, check=True, timeout=60)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        return terminal.read(65536)


@pytest.mark.main_path
def test_counts_filters_and_formats(make_pool, start_router):
    pool = make_pool(ALL_WANTED + route("two", "MaxJobs = 2") + route("broken", "if nonsense ("))
    router = start_router(pool)
    assert report(router, "jobs") == []
    limited = pool.submit(job("two"), count=3)
    [running] = pool.submit(job("run", seconds=120))
    [lost] = pool.submit(job("nothing"))
    wait_for(pool, running, JobStatus=2)
    copies = [copy_of(pool, each) for each in limited[:2]]
    wait_until(lambda: router.metric("evrouter_waiting_jobs") == 2)

    status = report(router, "status")
    routes = {each["name"]: each for each in status["routes"]}
    assert (status["ready"], status["pairs"], status["pid"]) == (True, 3, router.pid)
    assert [routes["two"][key] for key in ("state", "jobs", "max_jobs")] == ["max_jobs", 2, 2]
    assert (routes["run"]["state"], routes["run"]["pairs"]["running"]) == ("open", 1)
    assert {each["reason"]: each["jobs"] for each in status["waiting"]} == {
        "no_route": 1,
        "max_jobs": 1,
    }
    assert "route broken is ignored" in status["problems"][0]
    assert status["schedds"][0]["up"] and status["schedds"][0]["event_log_lag_bytes"] is not None

    def listed(*filters):
        return [row["job"] for row in report(router, "jobs", *filters)]

    assert listed() == [*limited[:2], running]
    assert listed("--route", "TWO") == listed("--state", "idle") == limited[:2]
    assert listed("--owner", pool.users[0], "--state", "running") == [running]
    assert listed("--owner", "nobody") == listed("--stuck") == []
    assert listed("--waiting") == [limited[2], lost]
    assert listed("--reason", "no_route") == [lost]
    assert router.cli("jobs", "--route", "typo").returncode == 4
    row = text(router, "jobs").splitlines()[1]
    assert row.split() == [limited[0], copies[0], pool.users[0], "two", "idle"]

    plain = text(router, "status")
    assert "2/2" in plain and "\x1b" not in plain
    assert b"\x1b[32mopen" in on_a_terminal(router, "status")
    assert b"\x1b" not in on_a_terminal(router, "status", NO_COLOR="1")

    pool.configure("EVROUTER_HISTORY_SIZE = lots")
    router.reload()
    wait_until(lambda: "the last reload was refused" in text(router, "status"))


def test_watching_outlasts_the_daemon(make_pool, start_router):
    router = start_router(make_pool(ROUTES))
    command = [router.program, "status", "--watch", "--json", "--interval", "0.1"]
    with subprocess.Popen(command, env=router.env, stdout=subprocess.PIPE) as watch:
        try:
            reports = map(json.loads, watch.stdout)
            assert next(reports)["pid"] == router.pid
            router.stop()
            assert any("not running" in each.get("error", "") for each in reports)
            stopped = router.cli("jobs", "--json")
            assert stopped.returncode == 3 and "not running" in json.loads(stopped.stdout)["error"]
            router.start()
            assert any(each.get("pid") == router.pid for each in reports)
        finally:
            watch.send_signal(signal.SIGINT)
        assert watch.wait(30) == 0


def test_status_answers_while_the_schedd_is_awaited(make_pool, start_router):
    pool = make_pool(ROUTES)
    pool.stop_schedd()
    router = start_router(pool, wait=False)
    wait_until(lambda: "waiting for schedd1" in router.log)
    status = report(router, "status")
    assert not status["ready"] and not status["schedds"][0]["up"]
    assert "ROUTE" not in router.cli("status").stdout
    assert router.cli("jobs").returncode == router.cli("explain", "1.0").returncode == 3


@pytest.mark.two_accounts
def test_users_see_their_own_jobs_and_change_nothing(make_pool, start_router):
    pool = make_pool(ALL_WANTED)
    router = start_router(pool)
    alice, bob = pool.users[:2]
    [hers], [his] = pool.submit(job(), alice), pool.submit(job(), bob)
    [her_lost] = pool.submit(job("nothing"), alice)
    her_copy = copy_of(pool, hers)
    copy_of(pool, his)

    assert [row["job"] for row in report(router, "jobs", user=bob)] == [his]
    assert report(router, "jobs", "--owner", alice, user=bob) == []
    assert report(router, "jobs", "--waiting", user=bob) == []
    assert [row["job"] for row in report(router, "jobs", "--waiting", user=alice)] == [her_lost]
    assert alice not in text(router, "status", user=bob)
    for command in ("explain", "history"):
        assert report(router, command, her_copy, user=alice)["job"] == hers
        missing = router.cli(command, "999.0", user=bob)
        for hidden in (hers, her_copy):
            done = router.cli(command, hidden, user=bob)
            assert (done.returncode, done.stdout) == (4, "")
            assert done.stderr == missing.stderr.replace("999.0", hidden)

    for command in ("pause", "resume"):
        assert router.cli(command, "wait", user=bob).returncode == 5
    assert router.metric("evrouter_route_paused") == 0
    assert report(router, "pause", "wait", user=daemon_account())["changed"]
    assert len(report(router, "jobs", user=daemon_account())) == 2
