"""The daemon, its workers and the schedd can die at any moment."""

import contextlib
import os
import random
import shutil
import signal
import sys
import time

import pytest

from tests.harness import wait_until
from tests.support.clock import PoolClock
from tests.support.commands import state_folder
from tests.support.disk import fill, small_disk
from tests.support.hooks import ECHO_AD, GATE, add_hooks, is_alive, lines
from tests.support.invariants import KEEP_QUEUE_LOGS, violations
from tests.support.processes import descendants, owner_of, stopped
from tests.support.routing import (
    NO_QUEUE_LOG,
    ROUTES,
    copy_of,
    events,
    every_copy,
    finished,
    job,
    route,
    wait_for,
)

CONFIG = ROUTES + KEEP_QUEUE_LOGS
# No guarantee may rest on what the daemon remembers of a fault.
and_a_restart = pytest.mark.parametrize("restart", [False, True], ids=["same daemon", "restarted"])


def counted_job(pool, want="run"):
    script = pool.script("count", 'echo "$1" >> runs')
    return job(want, extra=f"executable = {script}\narguments = $(Cluster).$(Process)\n")


@pytest.mark.parametrize(
    "variant", [pytest.param("plain", marks=pytest.mark.main_path), "hooks", "queries"]
)
def test_sigkill_at_random_moments_breaks_no_promise(make_pool, start_router, variant):
    rng = random.Random(variant)
    pool = make_pool(CONFIG + (NO_QUEUE_LOG if variant == "queries" else ""))
    if variant == "hooks":
        pool.configure("JOB_ROUTER_HOOK_KEYWORD = K")
        add_hooks(pool, "K", translate=ECHO_AD, finalize="echo Seen = 1", cleanup="true")
    router, originals = start_router(pool), []
    for _ in range(12):
        originals += pool.submit(counted_job(pool), count=8)
        time.sleep(rng.choice([0.01, 0.05, 1.2]) * rng.random())
        router.kill()
        router.start()
    with contextlib.suppress(TimeoutError):
        wait_until(lambda: not pool.jobs(), 90)
    shown = ("JobStatus", "Managed", "RoutedFromJobId", "HoldReason")
    assert pool.run("condor_q", "-allusers", "-af:j", *shown).stdout == ""
    assert violations(pool, runs=pool.home() / "runs", limits={"run": 100}) == []
    assert every_copy(pool) == sorted(originals)
    for log in (pool.home() / "job.log", pool.dir / "log/EventLog"):
        assert {tuple(events(log, each)) for each in originals} == {(0, 1, 5)}


def test_a_submit_that_was_in_flight_gives_one_copy(make_pool, start_router):
    pool = make_pool(CONFIG + "JOB_ROUTER_HOOK_KEYWORD = K")
    add_hooks(pool, "K", translate=f"{ECHO_AD}; touch translating; {GATE}")
    router = start_router(pool)
    [original] = pool.submit(job())
    wait_until((pool.home() / "translating").exists)
    with stopped(pool.schedd_pid):
        (pool.home() / "go").touch()
        wait_until(lambda: router.metric("evrouter_hook_duration_seconds_count"))
        time.sleep(0.3)
        router.kill()
        router.start(wait=False)
        time.sleep(1)
    copy_of(pool, original)
    assert every_copy(pool) == [original]
    assert violations(pool) == []


def test_what_a_crash_leaves_behind_is_put_right(make_pool, start_router):
    pool = make_pool(CONFIG)
    claimed, half, foreign = pool.submit(job("nothing"), count=3)
    pool.run(
        "condor_qedit", claimed, 'Managed="External"', 'ManagedManager="jobrouter"', "JobStatus=2"
    )
    pool.run("condor_qedit", half, 'Managed="External"', 'EvrouterClaimant="jobrouter"')
    pool.run("condor_qedit", foreign, 'Managed="External"', 'ManagedManager="other"', 'Want="wait"')
    copy = '+RoutedBy = "jobrouter"\n+RouteName = "wait"\n+RoutedFromJobId = "99.0"\n'
    [orphan] = pool.submit(job(extra=copy))
    start_router(pool)
    wait_for(pool, claimed, Managed="Schedd", ManagedManager="", JobStatus=1)
    wait_for(pool, half, Managed="Schedd")
    assert finished(pool, orphan)["JobStatus"] == 3
    wait_for(pool, foreign, Managed="External", ManagedManager="other")
    assert pool.copies(foreign) == []


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_no_worker_or_hook_outlives_the_daemon_and_pairs_go_on(make_pool, start_router, how):
    pool = make_pool(CONFIG + "JOB_ROUTER_HOOK_KEYWORD = K\nEVROUTER_UPDATE_INTERVAL = 0.1")
    add_hooks(pool, "K", update="sleep 600 & echo $! >> pids; wait")
    router = start_router(pool)
    [original] = pool.submit(job("run", 600))
    copy = copy_of(pool, original)
    wait_for(pool, original, JobStatus=2)
    wait_until(lambda: lines(pool, "pids"))
    family = descendants(router.pid)
    assert int(lines(pool, "pids")[0]) in family
    router.process.send_signal(how)
    assert router.wait() == (0 if how == signal.SIGTERM else -how)
    wait_until(lambda: not any(map(is_alive, family)))
    router.start()
    assert router.metric("evrouter_pairs", state="running") == 1
    assert pool.job(copy)["JobStatus"] == 2
    assert every_copy(pool) == [original]


@pytest.mark.parametrize("kill", [False, True])
@pytest.mark.parametrize("source", ["", NO_QUEUE_LOG], ids=["log", "queries"])
@and_a_restart
def test_routing_resumes_after_the_schedd_restarts(make_pool, start_router, kill, source, restart):
    pool = make_pool(CONFIG + source)
    router = start_router(pool)
    first = pool.submit(job(), count=40)
    pool.restart_schedd(kill)
    if restart:
        router.restart()
    second = pool.submit(job(), count=5)
    for original in (first[0], first[-1], second[-1]):
        copy_of(pool, original)
    wait_until(lambda: every_copy(pool) == sorted(first + second))
    assert violations(pool) == []


@and_a_restart
def test_routing_resumes_when_the_schedd_comes_back_at_another_address(
    make_pool, start_router, restart
):
    pool = make_pool(CONFIG)
    router = start_router(pool)
    [first] = pool.submit(job())
    copy_of(pool, first)
    address_file = pool.dir / "spool/.schedd_address"
    before = address_file.read_text()
    pool.stop()
    if restart:
        router.restart(wait=False)
    pool.start()
    assert address_file.read_text() != before
    [second] = pool.submit(job())
    copy_of(pool, second)
    assert every_copy(pool) == [first, second]
    assert violations(pool) == []


def test_a_stopped_schedd_stalls_neither_metrics_nor_later_routing(make_pool, start_router):
    pool = make_pool(CONFIG + route("slow") + "JOB_ROUTER_HOOK_KEYWORD = K")
    add_hooks(pool, "K", translate=f"{ECHO_AD}; echo >> waiting; {GATE}")
    router = start_router(pool)
    originals = pool.submit(job(), count=5)
    wait_until(lambda: len(lines(pool, "waiting")) == 5)
    with stopped(pool.schedd_pid):
        since = time.monotonic()
        (pool.home() / "go").touch()
        wait_until(lambda: router.metric("evrouter_schedd_up") == 0, 60)
        assert router.get("/healthz").status == 200
        assert "schedd1" in router.get("/healthz").text
        time.sleep(max(since + 60 - time.monotonic(), 0))
        assert router.get("/healthz").status == 200
    for original in originals:
        copy_of(pool, original)
    assert every_copy(pool) == originals
    assert router.metric("evrouter_jobs_finished_total") == 0
    router.restart()
    assert (router.metric("evrouter_pairs"), every_copy(pool)) == (5, originals)


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL])
def test_a_user_who_signals_their_workers_harms_no_job(make_pool, start_router, how):
    pool = make_pool(CONFIG)
    router = start_router(pool)
    originals, signalled = [], 0
    for _ in range(6):
        originals += pool.submit(counted_job(pool), count=10)
        # Such workers write the jobs' logs.
        wait_until(lambda: pool.users[0] in map(owner_of, descendants(router.pid)))
        spawner, *workers = descendants(router.pid)
        for pid in workers:
            if owner_of(pid) == pool.users[0]:
                pool.run("kill", f"-{how.value}", str(pid), user=pool.users[0], check=False)
                signalled += 1
    assert is_alive(spawner)
    router.restart()
    wait_until(lambda: not pool.jobs(), 120)
    assert signalled
    assert violations(pool, runs=pool.home() / "runs") == []
    assert sorted(lines(pool, "runs")) == sorted(originals)


@and_a_restart
def test_a_worker_that_dies_with_a_hooks_output_does_not_hold_the_job(
    make_pool, start_router, restart
):
    pool = make_pool(CONFIG + "JOB_ROUTER_HOOK_KEYWORD = K")
    add_hooks(pool, "K", finalize=f"touch waiting; {GATE}; echo Seen = 1")
    router = start_router(pool)
    [original] = pool.submit(job("run"))
    wait_until((pool.home() / "waiting").exists)
    with stopped(pool.schedd_pid):
        (pool.home() / "go").touch()
        wait_until(lambda: router.metric("evrouter_hook_duration_seconds_count"))
        time.sleep(0.5)
        for pid in descendants(router.pid)[1:]:
            os.kill(pid, signal.SIGKILL)
        if restart:
            router.restart(wait=False)
    assert finished(pool, original)["Seen"] == 1


def test_a_damaged_record_in_the_queue_log_gives_no_second_copy(make_pool, start_router):
    pool = make_pool(ROUTES)
    router = start_router(pool)
    [original] = pool.submit(job())
    copy_of(pool, original)
    router.stop()
    text = (pool.dir / "spool/job_queue.log").read_bytes()
    for number, damage in enumerate([b"1\xff3 02.-1 RoutedBy", b"103 02.-1 RoutedB\xff"]):
        damaged = pool.dir / f"damaged{number}.log"
        damaged.write_bytes(text.replace(b"103 02.-1 RoutedBy", damage))
        pool.configure(f"JOB_ROUTER_SCHEDD1_JOB_QUEUE_LOG = {damaged}")
        router.start()
        assert str(damaged) in router.get("/healthz").text
        assert router.metric("evrouter_pairs", state="idle") == 1
        router.stop()
    assert every_copy(pool) == [original]


@pytest.mark.parametrize("change", ["new queue", "new name", "damage"])
def test_a_list_of_copies_that_no_longer_applies_touches_no_job(make_pool, start_router, change):
    pool = make_pool(ROUTES)
    router = start_router(pool)
    [original] = pool.submit(job())
    copy = copy_of(pool, original)
    router.stop()
    pool.configure(f"EVROUTER_STATE_DIR = {(folder := state_folder(pool))}")
    if change == "new queue":
        pool.stop_schedd()
        (pool.dir / "spool/job_queue.log").unlink()
        time.sleep(1)  # a QDate is in whole seconds
        pool.start_schedd()
        assert pool.submit(job("nothing")) + pool.submit(job("nothing")) == [original, copy]
    elif change == "new name":
        pool.configure(
            "JOB_ROUTER_NAME = other\nJOB_ROUTER_SOURCE_JOB_CONSTRAINT = !isString(RoutedBy)"
        )
    else:
        (folder / "copies.json").write_text('{"version": 1, "router": "jobrouter", "links": [[')
    router.start()
    assert router.metric("evrouter_pairs") == (change == "damage")
    copy_of(pool, pool.submit(job())[0])
    assert [pool.job(each)["JobStatus"] for each in (original, copy)] == [1, 1]


def test_two_routers_of_different_names_never_share_a_job(make_pool, start_router):
    not_a_copy = "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = RoutedBy is undefined\n"
    pool = make_pool(CONFIG + not_a_copy + "JOB_ROUTER_POLLING_PERIOD = 1")
    pool.start_stock_router()
    routers = [start_router(pool, env={"_CONDOR_JOB_ROUTER_NAME": name}) for name in "ab"]
    originals = [each for _ in range(20) for each in pool.submit(job(), count=2)]
    wait_until(lambda: len(every_copy(pool)) >= len(originals))
    wait_until(lambda: len(pool.jobs("RoutedToJobId isnt undefined")) == len(originals))
    assert every_copy(pool) == sorted(originals)
    for copy in pool.jobs("RoutedBy isnt undefined"):
        assert pool.job(copy["RoutedFromJobId"])["ManagedManager"] == copy["RoutedBy"]
    assert sum(
        router.metric("evrouter_jobs_finished_total", outcome="not_claimed") for router in routers
    )


@and_a_restart
def test_edits_that_the_schedd_has_lost_are_made_again(make_pool, start_router, restart):
    pool = make_pool(CONFIG)
    router = start_router(pool)
    [original] = pool.submit(job())
    copy = copy_of(pool, original)
    pool.run("condor_qedit", copy, "ChirpStep", "3")
    wait_for(pool, original, ChirpStep=3)
    pool.stop_schedd()
    log = pool.dir / "spool/job_queue.log"
    lost = (f"103 {original} ChirpStep", f"103 {original} RoutedToJobId")
    kept = [line for line in log.read_text().splitlines(True) if not line.startswith(lost)]
    shorter = log.with_name("shorter")
    shorter.write_text("".join(kept))
    shutil.chown(shorter, log.owner(), log.group())
    shorter.replace(log)
    if restart:
        router.restart(wait=False)
    pool.start_schedd()
    wait_for(pool, original, ChirpStep=3, RoutedToJobId=copy)
    assert every_copy(pool) == [original]


def test_a_schedd_that_rewrites_some_submits_costs_no_job(make_pool, start_router):
    rewrite = """
JOB_TRANSFORM_NAMES = meddle
JOB_TRANSFORM_meddle @=end
  REQUIREMENTS RoutedBy isnt undefined && ProcId % 2 == 0
  SET LeaveJobInQueue false
  SET Meddled true
@end
"""
    pool = make_pool(CONFIG + rewrite)
    originals = pool.submit(counted_job(pool), count=10)
    start_router(pool)
    wait_until(lambda: not pool.jobs(), 60)
    assert violations(pool, runs=pool.home() / "runs") == []
    copies = [pool.history(pool.history(each)["RoutedToJobId"]) for each in originals]
    assert ["Meddled" in copy for copy in copies] == [copy["ProcId"] % 2 == 0 for copy in copies]


@pytest.mark.parametrize("seconds", [-86400, 86400])
@and_a_restart
def test_a_jump_of_the_clock_strands_no_job(make_pool, start_router, seconds, restart):
    pool = make_pool(
        CONFIG + "JOB_ROUTER_HOOK_KEYWORD = K\nEVROUTER_HOOK_ATTEMPTS = 1\nEVROUTER_COOL_DOWN = 3"
    )
    add_hooks(pool, "K", translate=f"[ -e mended ] && {ECHO_AD}")
    clock = PoolClock(pool)
    router = start_router(pool)
    (pool.home() / "mended").touch()
    gate = pool.script("gate", f'{GATE}; echo "$1" >> runs')
    [running] = pool.submit(counted_job(pool) + f"executable = {gate}")
    before = wait_for(pool, running, JobStatus=2)["QDate"]
    (pool.home() / "mended").unlink()
    [cooling] = pool.submit(counted_job(pool))
    wait_for(pool, cooling, EvrouterFailures=1)
    clock.shift(seconds)
    if restart:
        router.restart(wait=False)
    for name in ("mended", "go"):
        (pool.home() / name).touch()
    # The master notices the jump, and starts the schedd a third time.
    wait_until(lambda: pool.daemon_log().count("STARTING UP") == 3, 90)
    history = pool.dir / "spool/history"
    wait_until(lambda: history.exists() and history.read_text().count("\n*** ") == 4, 90)
    wait_until(lambda: pool.run("condor_q", check=False).returncode == 0)
    assert round((pool.history(cooling)["CompletionDate"] - before) / seconds) == 1
    assert set(lines(pool, "runs")) == {running, cooling}
    assert every_copy(pool) == [running, cooling]
    assert violations(pool) == []


@pytest.mark.two_accounts
@and_a_restart
def test_a_full_disk_under_the_state_and_the_logs_stops_no_job(make_pool, start_router, restart):
    pool = make_pool(CONFIG)
    with small_disk(pool, "1m") as disk:
        pool.configure(f"EVROUTER_STATE_DIR = {disk}/state\nEVENT_LOG = {disk}/EventLog")
        pool.reconfig()
        router = start_router(pool, wait=False)
        router.stop()
        router.log_path = disk / "router.log"
        router.start()
        fill(disk)
        originals = pool.submit(counted_job(pool), count=60)
        if restart:
            router.restart()
        wait_until(lambda: not pool.jobs(), 90)
        assert "history" in router.get("/healthz").text
        assert router.stop() == 0
        assert violations(pool, runs=pool.home() / "runs") == []
        assert every_copy(pool) == sorted(originals)
        router.log_path = pool.dir / "router.log"
        router.log_path.touch()


DIES_WHILE_JOBS_LEAVE = """
import os, htcondor2
from evrouter.classad.edit import Edit
from evrouter.classad.job import JobId
from evrouter.schedd.worker import qmgmt, queries, transactions
destroy = qmgmt.Transaction.destroy
qmgmt.Transaction.destroy = lambda *arguments: destroy(*arguments) or os._exit(0)
sinful, version = open(htcondor2.param["SCHEDD_ADDRESS_FILE"]).read().splitlines()[:2]
release = Edit(JobId(1, 0), {"LeaveJobInQueue": "false"}, destroy=True)
transactions.edit(queries.Address(sinful, version), [release])
os._exit(1)
"""


@pytest.mark.main_path
def test_a_worker_that_dies_as_a_job_leaves_harms_no_other_job_of_its_cluster(make_pool):
    pool = make_pool("PERIODIC_EXPR_INTERVAL = 1")
    leaving, staying = pool.submit(job(extra="leave_in_queue = true"), count=2)
    pool.run("condor_rm", leaving)
    wait_until(lambda: pool.job(leaving).get("JobFinishedHookDone"))
    pool.run(sys.executable, "-c", DIES_WHILE_JOBS_LEAVE)
    wait_until(lambda: not pool.job(leaving))
    assert "deleted with proc ads still attached" not in pool.daemon_log()
    assert pool.job(staying)["Want"] == "wait"
