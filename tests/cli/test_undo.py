"""`undo`, and what `history` and `explain` say of an edit in place."""

import os
import signal
import sqlite3
import stat
import subprocess
import time

import pytest

from tests.harness import wait_until
from tests.support.commands import explained, report, state_folder, text
from tests.support.routing import NO_QUEUE_LOG, job, route, wait_for

SLIP = route(
    "slip",
    """EditJobInPlace = true
  EditOnce = true
  EVALSET Sites Site
  SET Added 1
  DELETE Dropped""",
)
JOB = job("slip", extra='+Sites = "a,b$(Process)"\n+Dropped = RequestCpus + 1')


def queue(pool):
    names = ("Sites", "Added", "Dropped", "EvrouterEditedBy")
    return pool.run("condor_q", "-allusers", "-af:jr", *names).stdout.splitlines()


def damaged(pool):
    return len(pool.jobs("Added isnt undefined"))


def kept_edits(pool):
    with sqlite3.connect(state_folder(pool) / "edits.sqlite") as db:
        return db.execute("SELECT count(*) FROM edits").fetchone()[0]


@pytest.mark.main_path
@pytest.mark.parametrize("settings", ["", NO_QUEUE_LOG], ids=["log", "queries"])
def test_a_slip_is_undone_after_a_crash(make_pool, start_router, settings):
    pool = make_pool(SLIP + settings + "JOB_ROUTER_POLLING_PERIOD = 0.5\nSCHEDD_INTERVAL = 1")
    changed, held, gone, *_ = pool.submit(JOB, count=20)
    [started] = pool.submit(job("slip", 600, "universe = scheduler\nrequirements = Added =?= 1"))
    before = queue(pool)
    router = start_router(pool)
    wait_until(lambda: damaged(pool) == 21)
    wait_for(pool, started, JobStatus=2)
    pool.run("condor_qedit", changed, "Sites", '"mine"')
    pool.run("condor_hold", held)
    pool.run("condor_rm", gone)
    router.restart()

    asked = router.cli("undo", "slip")
    assert asked.returncode == 1 and "restores 18 jobs" in asked.stdout
    assert damaged(pool) == 20 and router.metric("evrouter_route_paused") == 0
    done = report(router, "undo", "SLIP", "--yes")
    assert (done["jobs"], done["left"]["changed"], done["left"]["started"]) == (
        18,
        [changed],
        [started],
    )
    assert queue(pool)[1:-1] == [before[1], *before[3:-1]]
    assert "Added" not in pool.raw(held)
    assert router.metric("evrouter_route_paused") == 1
    assert report(router, "undo", "slip", "--yes")["jobs"] == 0

    assert stat.S_IMODE((state_folder(pool) / "edits.sqlite").stat().st_mode) == 0o600
    pool.run("condor_rm", "-all")
    wait_until(lambda: kept_edits(pool) == 0)


def test_an_undo_that_is_cut_short_can_be_run_again(make_pool, start_router):
    pool = make_pool(SLIP)
    pool.submit(JOB, count=3000)
    before = queue(pool)
    router = start_router(pool)
    wait_until(lambda: router.metric("evrouter_jobs_routed_total") == 3000, 90)
    command = [router.program, "undo", "slip", "--yes"]
    with subprocess.Popen(command, env=router.env, stderr=subprocess.DEVNULL):
        wait_until(lambda: " undone" in router.log)
        os.kill(router.pid, signal.SIGKILL)
    router.restart()
    assert not any(report(router, "undo", "slip", "--yes")["left"].values())
    assert queue(pool) == before


def test_since_keeps_earlier_edits_and_an_endless_edit_goes_back_to_the_start(
    make_pool, start_router
):
    endless = route("count", "EditJobInPlace = true\n  EVALSET Count Count + 1")
    pool = make_pool(SLIP + endless + "JOB_ROUTER_POLLING_PERIOD = 0.1")
    router = start_router(pool)
    [early], [counted] = pool.submit(JOB), pool.submit(job("count", extra="+Count = 0"))
    wait_until(lambda: pool.job(counted)["Count"] > 50, 60)
    since = str(time.time())
    [late] = pool.submit(JOB)
    wait_for(pool, late, Added=1)
    assert report(router, "undo", "slip", "--since", since, "--yes")["jobs"] == 1
    assert ("Added" in pool.job(early), "Added" in pool.job(late)) == (True, False)
    assert kept_edits(pool) <= 42
    assert report(router, "undo", "count", "--yes")["jobs"] == 1
    assert pool.job(counted)["Count"] == 0


def test_no_job_is_edited_while_its_old_values_cannot_be_kept(make_pool, start_router):
    pool = make_pool(SLIP)
    (state_folder(pool) / "edits.sqlite").mkdir(parents=True)
    router = start_router(pool)
    pool.submit(JOB)
    wait_until(lambda: "the old values cannot be kept" in router.log)
    assert "no job is edited in place" in router.get("/healthz").text
    assert damaged(pool) == 0
    (state_folder(pool) / "edits.sqlite").rmdir()
    wait_until(lambda: damaged(pool) == 1, 60)
    assert router.get("/healthz").text == "ok\n"
    assert report(router, "undo", "slip", "--yes")["jobs"] == 1


@pytest.mark.two_accounts
def test_history_and_explain_show_the_values_to_those_who_may_see_them(make_pool, start_router):
    pool = make_pool(SLIP)
    ann, bob, _ = pool.users
    router = start_router(pool)
    [anns], [bobs] = pool.submit(JOB, ann), pool.submit(JOB, bob)
    wait_until(lambda: damaged(pool) == 2)
    change = {"attribute": "Sites", "before": '"a,b0"', "after": "undefined"}
    wait_until(lambda: "needs no more routing" in explained(router, anns, "edited")["summary"])
    # `explain` leaves the edits out if the disk is slow.
    edits = wait_until(lambda: report(router, "explain", anns, user=ann)["edits"])
    assert change in edits[0]["changes"]
    assert 'Sites: "a,b0" -> undefined' in text(router, "history", anns)
    assert router.cli("undo", "slip", "--yes", user=ann).returncode == 5

    def found(*arguments, user=None):
        return [
            event["job"] for event in report(router, "history", *arguments, user=user)["events"]
        ]

    assert found("--route", "slip", user=ann) == [anns]
    assert found("--owner", bob, user=ann) == []
    for _ in ("with the daemon", "without it"):
        assert found("--route", "SLIP", "--since", "5m") == [anns, bobs]
        assert found("--owner", bob) == [bobs]
        assert found("--route", "other") == found("--since", str(time.time())) == []
        assert change in report(router, "history", bobs)["events"][0]["changes"]
        router.stop()
