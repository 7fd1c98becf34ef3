"""Routing to a second schedd, as HTCondor-CE does, and through the grid universe."""

import pytest

from tests.harness import wait_until
from tests.support.commands import report
from tests.support.invariants import KEEP_QUEUE_LOGS, violations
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

BATCH = (
    KEEP_QUEUE_LOGS
    + IMPERSONATE
    + "UID_DOMAIN = batch.example\nEVENT_LOG =\nSCHEDD_INTERVAL = 1\nPERIODIC_EXPR_INTERVAL = 1\n"
)
POOL_AND_SPOOL = "JOB_ROUTER_SCHEDD2_SPOOL = {spool}\nJOB_ROUTER_SCHEDD2_POOL = {collector}"


def two_pools(make_pool, setting="JOB_ROUTER_SCHEDD2_SPOOL = {spool}", startds=0):
    batch = make_pool(BATCH, startds)
    collector = (batch.dir / "log/.collector_address").read_text().split(">")[0].strip("<")
    where = setting.format(spool=batch.dir / "spool", collector=collector.split("?")[0])
    return make_pool(
        ROUTES + KEEP_QUEUE_LOGS + route("pool", "SET Requirements true") + where
    ), batch


@pytest.mark.main_path
def test_a_spooled_job_runs_in_the_second_pool_across_a_restart(make_pool, start_router):
    gateway, batch = two_pools(make_pool, startds=1)
    router = start_router(gateway)
    home, user = gateway.home(), gateway.users[0]
    (home / "input").write_text("data\n")
    script = gateway.script("work", f"until [ -e {home}/go ]; do sleep 0.1; done; cp input result")
    extra = f"executable = {script}\ntransfer_input_files = input\nshould_transfer_files = yes\n"
    [original] = gateway.submit(job("pool", extra=extra), spool=True)
    copy = copy_of(gateway, original, destination=batch)
    assert batch.job(copy)["User"] == f"{user}@batch.example"
    wait_for(gateway, original, 90, JobStatus=2)
    router.kill()
    router.start()
    (home / "go").touch()
    wait_for(gateway, original, 90, JobStatus=4, Managed="ScheddDone", ExitCode=0)
    gateway.run("condor_transfer_data", original, user=user)
    assert (home / "result").read_text() == "data\n"
    assert every_copy(batch) == [original]
    assert violations(gateway, destination=batch) == []


def test_routing_and_removal_work_with_the_collectors_down(make_pool, start_router):
    gateway, batch = two_pools(make_pool)
    for pool in (gateway, batch):
        pool.run("condor_off", "-fast", "-daemon", "collector")
    start_router(gateway)
    removed, returned = gateway.submit(job(), count=2)
    copies = [copy_of(gateway, each, destination=batch) for each in (removed, returned)]
    gateway.run("condor_rm", removed)
    batch.run("condor_rm", copies[1])
    assert finished(batch, copies[0])["JobStatus"] == 3
    copy_of(gateway, returned, other_than=copies[1], destination=batch)
    assert finished(gateway, removed)["JobStatus"] == 3
    assert violations(gateway, destination=batch) == []


def test_a_second_schedd_known_only_by_name_is_followed_by_queries(make_pool, start_router):
    by_name = "JOB_ROUTER_SCHEDD2_POOL = {collector}\nJOB_ROUTER_POLLING_PERIOD = 1\n"
    gateway, batch = two_pools(make_pool, by_name)
    name = wait_until(lambda: batch.run("condor_status", "-schedd", "-af", "Name").stdout.strip())
    gateway.configure(f"JOB_ROUTER_SCHEDD2_NAME = {name}")
    start_router(gateway)
    [original] = gateway.submit(job("run", 1))
    assert finished(gateway, original)["ExitCode"] == 0
    assert every_copy(batch) == [original]
    assert events(gateway.home() / "job.log", original) == [0, 1, 5]


@pytest.mark.parametrize("wrong", ["$(SPOOL)/job_queue.log", "/nonexistent/job_queue.log"])
def test_a_wrong_log_path_is_reported_and_nothing_is_submitted_twice(
    make_pool, start_router, wrong
):
    gateway, batch = two_pools(make_pool)
    gateway.configure(f"JOB_ROUTER_SCHEDD2_JOB_QUEUE_LOG = {wrong}")
    router = start_router(gateway)
    originals = gateway.submit(job(), count=5)
    for _ in range(2):
        wait_until(lambda: router.metric("evrouter_pairs", state="idle") == 5)
        assert "queue log" in router.get("/healthz").text
        assert router.metric("evrouter_log_usable", schedd="schedd2") == 0
        router.stop()
        router.start()
    assert every_copy(batch) == originals


def test_jobs_wait_while_the_second_schedd_is_down(make_pool, start_router):
    gateway, batch = two_pools(make_pool)
    router = start_router(gateway)
    [before] = gateway.submit(job())
    copy_of(gateway, before, destination=batch)
    batch.stop_schedd()
    [during] = gateway.submit(job())
    wait_until(lambda: router.metric("evrouter_schedd_up", schedd="schedd2") == 0)
    batch.start_schedd()
    copy_of(gateway, during, destination=batch)
    assert every_copy(batch) == [before, during]
    assert "EvrouterFailures" not in gateway.job(during)


def test_a_hold_is_logged_while_the_second_schedd_is_down(make_pool, start_router):
    gateway, batch = two_pools(make_pool, POOL_AND_SPOOL)
    router = start_router(gateway)
    [original] = gateway.submit(job())
    copy = copy_of(gateway, original, destination=batch)
    assert " -pool " in report(router, "explain", original)["commands"][0]
    batch.stop_schedd()
    gateway.run("condor_hold", original)
    wait_until(lambda: events(gateway.home() / "job.log", original) == [0, 12])
    gateway.run("condor_release", original)
    batch.start_schedd()
    copy_of(gateway, original, other_than=copy, destination=batch)
    assert events(gateway.home() / "job.log", original) == [0, 12, 13]


def test_a_grid_route_runs_the_job_in_another_pool(make_pool, start_router):
    quick = "GRIDMANAGER_JOB_PROBE_INTERVAL = 1\nGRIDMANAGER_CONTACT_SCHEDD_DELAY = 0\n"
    quick += "C_GAHP_CONTACT_SCHEDD_DELAY = 0\n"
    quick += "C_GAHP_LOG = /dev/null\nC_GAHP_WORKER_THREAD_LOG = /dev/null\n"
    remote = make_pool("SCHEDD_NAME = far", startds=1)
    collector = (remote.dir / "log/.collector_address").read_text().split("?")[0].strip("<")
    name = wait_until(lambda: remote.run("condor_status", "-schedd", "-af", "Name").stdout.strip())
    body = f'GridResource = "condor {name} {collector}"\nSET Requirements true\n'
    body += 'SET remote_ShouldTransferFiles "YES"\nSET remote_WhenToTransferOutput "ON_EXIT"'
    home = make_pool(ROUTES + quick + route("grid", body, universe="grid"))
    start_router(home)
    extra = (
        "executable = /bin/echo\narguments = far away\noutput = out\nshould_transfer_files = yes\n"
    )
    [original] = home.submit(job("grid", extra=extra))
    assert home.job(copy_of(home, original))["JobUniverse"] == 9
    assert finished(home, original, 120)["ExitCode"] == 0
    assert (home.home() / "out").read_text() == "far away\n"
    assert events(home.home() / "job.log", original) == [0, 1, 5]


def test_neither_schedd_need_be_the_configurations_own(make_pool, start_router):
    source, destination = make_pool(ROUTES), make_pool(ROUTES + IMPERSONATE)
    settings = "".join(
        f"JOB_ROUTER_SCHEDD{number}_ADDRESS_FILE = {pool.dir}/spool/.schedd_address\n"
        f"JOB_ROUTER_SCHEDD{number}_JOB_QUEUE_LOG = {pool.dir}/spool/job_queue.log\n"
        f"EVROUTER_SCHEDD{number}_EVENT_LOG = {pool.dir}/log/EventLog\n"
        for number, pool in ((1, source), (2, destination))
    )
    router = start_router(make_pool(ROUTES + settings))
    [original] = source.submit(job("run", 1))
    assert finished(source, original)["ExitCode"] == 0
    assert every_copy(destination) == [original]
    assert router.metric("evrouter_log_usable") == 4
    assert router.metric("evrouter_events_read_total", schedd="schedd2") >= 3


@pytest.mark.two_accounts
def test_another_users_dag_in_the_second_schedd_removes_no_copy(make_pool, start_router):
    batch = make_pool(ROUTES + IMPERSONATE)
    gateway = make_pool(ROUTES + f"JOB_ROUTER_SCHEDD2_SPOOL = {batch.dir}/spool")
    start_router(gateway)
    stranger = batch.users[1]
    (batch.home(stranger) / "node.sub").write_text(job() + "queue\n")
    (batch.home(stranger) / "one.dag").write_text("JOB A node.sub\n")
    batch.run("condor_submit_dag", "one.dag", user=stranger)
    wait_until(lambda: batch.job("2.0"), 60)
    [node] = gateway.submit(job(extra="+DAGManJobId = 1"))
    copy = copy_of(gateway, node, destination=batch)
    batch.run("condor_rm", "1", user=stranger)
    finished(batch, "2.0")
    assert batch.job(copy)["JobStatus"] == 1
