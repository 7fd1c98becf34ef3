"""The original's logs get its events, so that condor_wait and DAGMan work."""

import os
from importlib.metadata import version

import htcondor2
import pytest

from tests.harness import wait_until
from tests.harness.releases import major_version
from tests.support.disk import fill, small_disk
from tests.support.hooks import GATE
from tests.support.routing import ROUTES, copy_of, events, finished, job, wait_for


@pytest.mark.main_path
def test_condor_wait_reads_each_format(make_pool, start_router):
    pool = make_pool(ROUTES)
    start_router(pool)
    formats = {"text": ("", "005 ("), "xml": ("log_xml = true", "<s>JobTerminatedEvent</s>")}
    # Older tools and bindings cannot read on in any JSON log, HTCondor's own included.
    if major_version(pool.release) > 23 and int(version("htcondor").split(".")[0]) > 24:
        formats["json"] = ("+UserLogUseXML = 2", '"JobTerminatedEvent"')
    pool.run("mkdir", "sub", user=pool.users[0])
    originals = {
        name: pool.submit(job("run", extra=f"initialdir = sub\nlog = {name}.log\n{line}\n"))[0]
        for name, (line, _) in formats.items()
    }
    for name, (_, mark) in formats.items():
        pool.run("condor_wait", "-wait", "60", f"sub/{name}.log", user=pool.users[0])
        assert (pool.home() / f"sub/{name}.log").read_text().count(mark) == 1
        read = htcondor2.JobEventLog(str(pool.home() / f"sub/{name}.log")).events(stop_after=0)
        logged = [(f"{event.cluster}.{event.proc}", event.type) for event in read]
        assert logged == [(originals[name], code) for code in (0, 1, 5)]


@pytest.mark.main_path
def test_a_dag_of_routed_nodes_succeeds(make_pool, start_router):
    pool = make_pool(ROUTES + "DAGMAN_USER_LOG_SCAN_INTERVAL = 1\nDAGMAN_USE_STRICT = 0")
    start_router(pool)
    (pool.home() / "node.sub").write_text(job("run") + "queue\n")
    (pool.home() / "two.dag").write_text("JOB A node.sub\nJOB B node.sub\nPARENT A CHILD B\n")
    pool.run("condor_submit_dag", "two.dag", user=pool.users[0])
    assert finished(pool, "1.0", 120)["ExitCode"] == 0, (
        pool.home() / "two.dag.dagman.out"
    ).read_text()
    wait_until(lambda: not pool.jobs())
    nodes = pool.run(
        "condor_history", "-constraint", "RoutedToJobId isnt undefined", "-af", "ClusterId"
    )
    assert len(nodes.stdout.split()) == 2
    for node in nodes.stdout.split():
        logged = events(pool.home() / "two.dag.nodes.log", f"{node}.0")
        # A finishing DAG removes its nodes, and a 23.x schedd cannot be kept from logging that.
        assert logged[: 3 if major_version(pool.release) == 23 else None] == [0, 1, 5]
    assert "BAD EVENT" not in (pool.home() / "two.dag.dagman.out").read_text()


@pytest.mark.two_accounts
def test_a_log_that_cannot_be_written_is_reported_and_stops_nothing(make_pool, start_router):
    pool = make_pool(ROUTES)
    secret = pool.dir / "root-only"
    secret.write_text("")
    secret.chmod(0o600)
    (pool.home() / "link").symlink_to(secret)
    os.mkfifo(pool.home() / "fifo")
    (pool.home() / "fifo").chmod(0o666)
    paths = ["link", "fifo", "/nonexistent/log", "/dev/full", str(pool.home(pool.users[1]) / "x")]
    originals = pool.submit(job("run", extra="log ="), count=len(paths))
    router_jobs = dict(zip(originals, paths, strict=True))
    for original, path in router_jobs.items():
        pool.run("condor_qedit", original, "UserLog", f'"{path}"', user=pool.users[0])
    router = start_router(pool)
    wait_until(lambda: router.metric("evrouter_jobs_finished_total", outcome="completed") == 5)
    wait_until(lambda: router.metric("evrouter_user_log_errors_total") == 10)
    assert secret.read_text() == ""
    assert not (pool.home(pool.users[1]) / "x").exists()
    assert "terminate event not written" in router.log
    [idle] = pool.submit(job(extra='log =\nleave_in_queue = true\n+UserLog = "/nonexistent/log"'))
    copy_of(pool, idle)
    pool.run("condor_rm", idle)
    wait_for(pool, idle, Managed="Schedd")


def test_the_last_event_waits_for_a_log_that_has_stopped_working(make_pool, start_router):
    # The other job needs the route's only place.
    pool = make_pool(ROUTES + "JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE = 1")
    router, log = start_router(pool), pool.home() / "job.log"
    gate = pool.script("gate", GATE)
    [original] = pool.submit(job("run", extra=f"executable = {gate}"))
    wait_for(pool, original, JobStatus=2)
    log.chmod(0o444)
    (pool.home() / "go").touch()
    wait_until(lambda: "waiting for its log" in router.log)
    finished(pool, pool.submit(job("run", extra="log = other.log"))[0])
    log.chmod(0o644)
    finished(pool, original)
    assert events(log, original) == [0, 1, 5]
    assert router.metric("evrouter_user_log_errors_total") == 0
    pool.submit(job("run", 600), count=2)
    wait_until(lambda: router.metric("evrouter_route_waiting_jobs", reason="max_jobs") == 1)


@pytest.mark.two_accounts
def test_a_full_disk_leaves_no_half_event_and_loses_no_last_one(make_pool, start_router):
    pool = make_pool(ROUTES)
    with small_disk(pool, "64k") as disk:
        log = disk / "job.log"
        [original] = pool.submit(job("run", extra=f"log = {log}"))
        with log.open("a") as file:  # leaves room for the start of an event
            file.write("\n" * (os.statvfs(disk).f_bsize - log.stat().st_size - 40))
        before = log.read_text()
        fill(disk)
        router = start_router(pool)
        wait_until(lambda: "waiting for its log" in router.log)
        assert log.read_text() == before
        (disk / "filler").unlink()
        finished(pool, original)
        assert events(log, original) == [0, 5]
