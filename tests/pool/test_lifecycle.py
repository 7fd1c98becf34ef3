"""A pair from claim to give-back, with the queue log and with queries in its place."""

import pytest

from tests.harness import wait_until
from tests.support.processes import stopped
from tests.support.routing import (
    NO_QUEUE_LOG,
    ROUTES,
    copy_of,
    events,
    every_copy,
    finished,
    id_of,
    job,
    route,
    wait_for,
)

# Nothing may depend on a timer: with the queue log, all of them are far off.
NO_TIMERS = "JOB_ROUTER_POLLING_PERIOD = 3600\nEVROUTER_RESYNC_INTERVAL = 3600\n"
SOURCES = {"log": NO_TIMERS, "queries": NO_QUEUE_LOG + "JOB_ROUTER_POLLING_PERIOD = 0.5\n"}


@pytest.fixture(params=SOURCES)
def pool(request, make_pool, start_router):
    pool = make_pool(ROUTES + SOURCES[request.param])
    pool.router = start_router(pool)
    return pool


@pytest.mark.main_path
def test_a_job_is_claimed_copied_and_linked(pool):
    [original] = pool.submit(job())
    copy = pool.job(copy_of(pool, original))
    wait_for(pool, original, Managed="External", ManagedManager="jobrouter", JobStatus=1)
    assert (copy["RoutedBy"], copy["RouteName"]) == ("jobrouter", "wait")
    assert (copy["RoutedFromJobId"], copy["Owner"]) == (original, pool.users[0])
    assert "JobStatus == 4" in copy["LeaveJobInQueue"]
    assert not {"UserLog", "Managed", "EvrouterClaimant"} & copy.keys()
    line = f"job={original} copy={copy['ClusterId']}.0 route=wait routed"
    wait_until(lambda: line in pool.router.log)
    wait_until(lambda: pool.router.metric("evrouter_pairs", route="wait", state="idle") == 1)
    assert pool.router.metric("evrouter_routing_latency_seconds_count", route="wait") == 1


@pytest.mark.main_path
def test_the_result_reaches_the_original_and_its_log(pool):
    script = pool.script("three", "exit 3")
    [original] = pool.submit(job("run", extra=f"executable = {script}"))
    ad = finished(pool, original)
    assert (ad["JobStatus"], ad["ExitCode"], ad["NumJobStarts"]) == (4, 3, 1)
    assert (ad["Managed"], ad["ManagedManager"]) == ("ScheddDone", "")
    assert events(pool.home() / "job.log", original) == [0, 1, 5]
    assert "return value 3" in (pool.home() / "job.log").read_text()
    assert finished(pool, ad["RoutedToJobId"])["JobStatus"] == 4
    assert pool.router.metric("evrouter_jobs_finished_total", outcome="completed") == 1
    wait_until(lambda: pool.router.metric("evrouter_pairs") == 0)


@pytest.mark.main_path
@pytest.mark.parametrize("stays", [False, True])
def test_removing_the_original_removes_the_copy_and_logs_one_abort(pool, stays):
    [original] = pool.submit(job("run", 600, f"leave_in_queue = {stays}"))
    copy = copy_of(pool, original)
    wait_for(pool, original, JobStatus=2)
    pool.run("condor_rm", original, user=pool.users[0])
    assert finished(pool, copy)["JobStatus"] == 3
    if stays:
        wait_for(pool, original, JobStatus=3, Managed="Schedd")
        pool.run("condor_qedit", original, "LeaveJobInQueue", "false")
    assert "via condor_rm" in finished(pool, original)["RemoveReason"]
    assert events(pool.home() / "job.log", original) == [0, 1, 9]
    wait_until(lambda: pool.router.metric("evrouter_pairs") == 0)


@pytest.mark.main_path
def test_holding_the_original_removes_the_copy_and_releasing_it_routes_again(pool):
    [original] = pool.submit(job("run", 600))
    first = copy_of(pool, original)
    wait_for(pool, original, JobStatus=2)
    pool.run("condor_hold", original, user=pool.users[0])
    wait_for(pool, original, JobStatus=5, Managed="Schedd", ManagedManager="")
    assert (pool.job(first) or finished(pool, first))["JobStatus"] == 3
    pool.run("condor_release", original, user=pool.users[0])
    copy_of(pool, original, other_than=first)
    assert "EvrouterFailures" not in wait_for(pool, original, JobStatus=2)
    assert events(pool.home() / "job.log", original) == [0, 1, 12, 13, 1]


def test_removing_the_copy_routes_the_job_again_and_records_why(pool):
    [original] = pool.submit(job("run", 600))
    first = copy_of(pool, original)
    wait_for(pool, original, JobStatus=2)
    pool.run("condor_rm", "-reason", "wrong site", first)
    copy_of(pool, original, other_than=first)
    ad = wait_for(pool, original, JobStatus=2, LastRouteName0="run", EvrouterFailures=1)
    assert f"copy {first} was removed" in ad["EvrouterReason"]
    # A query may come only after the copy has left, and then cannot tell why it did.
    assert "wrong site" in ad["EvrouterReason"] or "using queries" in pool.router.log
    assert events(pool.home() / "job.log", original) == [0, 1, 4, 1]
    assert pool.router.metric("evrouter_jobs_finished_total", outcome="copy_removed") == 1


def test_a_hold_of_the_copy_is_mirrored_and_undone(pool):
    [original] = pool.submit(job())
    copy = copy_of(pool, original)
    pool.run("condor_hold", "-reason", "no disk", copy)
    ad = wait_for(pool, original, JobStatus=5, HoldCopiedFromTargetJob=True, HoldReasonCode=1)
    assert "no disk" in ad["HoldReason"]
    pool.run("condor_release", copy)
    wait_for(pool, original, JobStatus=1, HoldCopiedFromTargetJob=False)
    assert events(pool.home() / "job.log", original) == [0, 12, 13]
    assert every_copy(pool) == [original]


def test_an_edit_that_makes_a_job_match_routes_it(pool):
    [original] = pool.submit(job("nothing"))
    [other] = pool.submit(job())
    copy_of(pool, other)
    assert pool.copies(original) == []
    pool.run("condor_qedit", original, "Want", '"wait"', user=pool.users[0])
    copy_of(pool, original)


def test_a_spooled_job_is_routed_once_its_files_are_there(pool):
    (pool.home() / "input").write_text("data")
    [original] = pool.submit(job(extra="transfer_input_files = input"), spool=True)
    copy = pool.job(copy_of(pool, original))
    assert copy["Iwd"] == pool.job(original)["Iwd"]
    assert "spool" in copy["Iwd"]


def test_a_late_materializing_cluster_gets_plain_copies(pool):
    pool.submit(job("run", extra="max_materialize = 2"), count=4)
    wait_until(lambda: pool.router.metric("evrouter_jobs_finished_total", outcome="completed") == 4)
    assert every_copy(pool) == [f"1.{proc}" for proc in range(4)]


@pytest.mark.parametrize("release_on_hold", [True, False])
def test_release_on_hold_decides_what_becomes_of_a_mirrored_hold(
    make_pool, start_router, release_on_hold
):
    pool = make_pool(ROUTES + f"JOB_ROUTER_RELEASE_ON_HOLD = {release_on_hold}")
    start_router(pool)
    [original] = pool.submit(job())
    copy = copy_of(pool, original)
    pool.run("condor_hold", copy)
    wait_for(pool, original, JobStatus=5)
    pool.run("condor_rm", copy)
    if release_on_hold:
        copy_of(pool, original, other_than=copy)
        wait_for(pool, original, JobStatus=1)
    else:
        wait_for(pool, original, JobStatus=5, Managed="Schedd")


@pytest.mark.main_path
def test_a_copy_runs_on_a_startd_with_its_arguments(make_pool, start_router):
    pool = make_pool(ROUTES + route("pool", "SET Requirements true") + NO_TIMERS, startds=1)
    start_router(pool)
    extra = "executable = /bin/echo\narguments = two  words\noutput = out\n"
    [original] = pool.submit(job("pool", extra=extra))
    pool.run("condor_wait", "-wait", "90", "job.log", user=pool.users[0])
    ad = finished(pool, original)
    assert (pool.home() / "out").read_text() == "two words\n"
    assert (ad["ExitCode"], ad["CpusProvisioned"], ad["JobRunCount"]) == (0, 1, 1)
    assert events(pool.home() / "job.log", original) == [0, 1, 5]


def test_jobs_that_can_also_start_here_run_exactly_once(make_pool, start_router):
    pool = make_pool(ROUTES + route("race", "SET Requirements true"), startds=1)
    script = pool.script("once", 'echo "$1" >> ran')
    extra = f"executable = {script}\narguments = $(Cluster).$(Process)\nrequirements = true\n"
    extra += "should_transfer_files = no\n"
    # Slots that are already claimed take the next job at once, which makes the race a real one.
    # A router that had yet to start could be slower than all of the jobs.
    with stopped(start_router(pool).pid):
        originals = pool.submit(job("race", extra=extra), count=150)
        wait_until((pool.home() / "ran").exists, 60)
    wait_until(lambda: not pool.jobs(), 180)
    assert sorted((pool.home() / "ran").read_text().split()) == sorted(originals)
    assert 0 < len(every_copy(pool)) < 150


def test_a_job_whose_universe_ignores_claims_is_left_alone(make_pool, start_router):
    pool = make_pool(ROUTES)
    router = start_router(pool)
    [original] = pool.submit(job(extra="universe = local"))
    wait_until(lambda: router.metric("evrouter_waiting_jobs", reason="unclaimable") == 1)
    pool.configure("EVROUTER_CLAIM_ANY_UNIVERSE = true")
    router.reload()
    copy_of(pool, original)


@pytest.mark.main_path
def test_a_stale_manager_does_not_strand_a_job(pool):
    stale = '+Managed = "External"\n+ManagedManager = "gone"'
    [original] = pool.submit(job("run", extra=stale))
    pool.run("condor_qedit", original, "Managed", '"Schedd"')
    assert finished(pool, original)["ExitCode"] == 0


@pytest.mark.main_path
def test_finished_jobs_leave_without_waiting_for_the_periodic_pass(make_pool, start_router):
    pool = make_pool(ROUTES + "PERIODIC_EXPR_INTERVAL = 3600\nMAX_PERIODIC_EXPR_INTERVAL = 3600")
    start_router(pool)
    done, kept, removed, held = (
        pool.submit(description)[0]
        for description in (job("run"), job("run", extra="leave_in_queue = true"), job(), job())
    )
    copy_of(pool, removed), copy_of(pool, held)
    pool.run("condor_rm", removed)
    pool.run("condor_hold", held)
    wait_for(pool, kept, JobStatus=4, Managed="ScheddDone")
    wait_until(lambda: sorted(map(id_of, pool.jobs())) == sorted([kept, held]))
    assert pool.history(done)["Managed"] == "ScheddDone"
    assert pool.history(removed)["Managed"] == "Schedd"
