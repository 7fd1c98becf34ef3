"""What release 0.2.0 stored, in job ads and in the state folder, is taken up whole."""

import subprocess
from pathlib import Path

import pytest

from tests.harness import wait_until
from tests.support.commands import report
from tests.support.invariants import KEEP_QUEUE_LOGS, violations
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

RELEASE = "1203705"


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """The environment in which `evrouter` is the old release."""
    folder = tmp_path_factory.mktemp("release")
    archive = ["git", "archive", RELEASE, "evrouter"]
    source = subprocess.run(archive, cwd=Path(__file__).parents[2], capture_output=True, check=True)
    subprocess.run(["tar", "x"], cwd=folder, input=source.stdout, check=True)
    return {"PYTHONPATH": str(folder)}


def test_pairs_pauses_and_history_carry_on(make_pool, start_router, old):
    pool = make_pool(ROUTES + KEEP_QUEUE_LOGS + route("closed"))
    gate = pool.script("gate", "until [ -e go ]; do sleep 0.1; done; exit 5")
    idle = [pool.submit(job())[0] for _ in range(3)]
    running = [pool.submit(job("run", extra=f"executable = {gate}"))[0] for _ in range(2)]
    router = start_router(pool, env=old)
    copies = {each: copy_of(pool, each) for each in idle + running}
    assert len({copy.partition(".")[0] for copy in copies.values()}) < len(copies)
    for each in running:
        assert wait_for(pool, each, JobStatus=2)["EvrouterClaimant"] == "jobrouter"
    router.cli("pause", "closed").check_returncode()
    router.stop()
    pool.run("condor_qedit", copies[idle[2]], 'RouteName="run"')

    router = start_router(pool)
    wait_for(pool, copies[idle[2]], RouteName="wait")
    assert report(router, "explain", pool.submit(job("closed"))[0])["reason"] == "paused"
    (pool.home() / "go").touch()
    assert [finished(pool, each)["ExitCode"] for each in running] == [5, 5]
    history = [event["what"] for event in report(router, "history", running[0])["events"]]
    assert (history[0], history[-1]) == ("routed", "completed")
    pool.run("condor_rm", idle[0])
    finished(pool, copies[idle[0]])
    assert [pool.job(copies[each])["JobStatus"] for each in idle[1:]] == [1, 1]
    assert events(pool.home() / "job.log", running[0]) == [0, 1, 5]
    assert every_copy(pool) == sorted(idle + running)
    assert violations(pool) == []


def test_a_half_claim_is_routed_once(make_pool, start_router, old):
    # The old release then stops for ever between the second and the third write of its claim.
    pool = make_pool(ROUTES + KEEP_QUEUE_LOGS + "IMMUTABLE_JOB_ATTRS = ManagedManager")
    router = start_router(pool, env=old)
    routed, removed = pool.submit(job("run"), count=2)
    for each in (routed, removed):
        assert "ManagedManager" not in wait_for(pool, each, Managed="External")
    router.kill()
    pool.run("condor_rm", removed)
    pool.configure("IMMUTABLE_JOB_ATTRS =")
    pool.restart_schedd()

    start_router(pool)
    assert finished(pool, routed)["ExitCode"] == 0
    finished(pool, removed)
    assert events(pool.home() / "job.log", removed) == [0, 9]
    assert every_copy(pool) == [routed]
    assert violations(pool) == []


def test_a_pending_edit_is_finished_and_not_repeated(make_pool, start_router, old):
    filler = "".join(f"SET Filler{n} {n}\n" for n in range(2000))
    edit = f"EditJobInPlace = true\nEVALSET Twice Twice * 2\n{filler}SET Last 1"
    pool = make_pool(route("edit", edit, requirements="Last is undefined"))
    router = start_router(pool, env=old)
    [original] = pool.submit(job(extra="+Twice = 1"))
    wait_until(lambda: "Filler5 " in (pool.dir / "spool/job_queue.log").read_text())
    router.kill()
    assert "Last" not in pool.job(original)

    start_router(pool)
    ad = wait_for(pool, original, Last=1, Filler1999=1999)
    assert (ad["Twice"], "EvrouterPendingEdit" in ad) == (2, False)
