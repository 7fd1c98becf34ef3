"""Users hold, release, edit and remove their jobs just when the router is busy with them."""

import re

import pytest

from tests.harness import wait_until
from tests.support.hooks import ECHO_AD, GATE, add_hooks, lines
from tests.support.routing import (
    IMPERSONATE,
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

HOOKED = ROUTES + "JOB_ROUTER_HOOK_KEYWORD = K\n"


def slow_to_stop(pool, want="run"):
    script = pool.script("slow", f"trap '' TERM; echo >> up; {GATE}")
    return job(want, extra=f"executable = {script}")


@pytest.mark.main_path
def test_a_hold_just_after_the_copy_finished_keeps_its_result(make_pool, start_router):
    # With no event log of the second schedd, the copy's end is seen up to 5 s late.
    batch = make_pool(IMPERSONATE + "SCHEDD_INTERVAL = 1\nPERIODIC_EXPR_INTERVAL = 1\n", startds=1)
    where = f"JOB_ROUTER_SCHEDD2_SPOOL = {batch.dir}/spool"
    gateway = make_pool(ROUTES + route("pool", "SET Requirements true") + where)
    start_router(gateway)
    home, user = gateway.home(), gateway.users[0]
    script = gateway.script("work", f"cd {home}; {GATE}; echo >> runs")
    [original] = gateway.submit(job("pool", extra=f"executable = {script}"))
    copy = copy_of(gateway, original, destination=batch)
    wait_for(gateway, original, 60, JobStatus=2)
    (home / "go").touch()
    wait_until(lambda: (batch.job(copy) or {"JobStatus": 4})["JobStatus"] == 4)
    # If the router was quicker after all, there is nothing left to hold.
    if gateway.run("condor_hold", original, user=user, check=False).returncode == 0:
        wait_until(lambda: 12 in events(home / "job.log", original))
        gateway.run("condor_release", original, user=user)
    assert finished(gateway, original)["RoutedToJobId"] == copy
    assert len(lines(gateway, "runs")) == 1


def test_a_hold_and_a_release_while_the_copy_stops_are_both_logged(make_pool, start_router):
    pool = make_pool(ROUTES)
    start_router(pool)
    [original] = pool.submit(slow_to_stop(pool))
    wait_for(pool, original, JobStatus=2)
    wait_until(lambda: lines(pool, "up"))
    pool.run("condor_hold", original, user=pool.users[0])
    wait_until(lambda: 12 in events(pool.home() / "job.log", original))
    pool.run("condor_release", original, user=pool.users[0])
    (pool.home() / "go").touch()
    finished(pool, original)
    assert events(pool.home() / "job.log", original) == [0, 1, 12, 13, 1, 5]


@pytest.mark.main_path
def test_releasing_an_original_whose_copy_is_held_gives_it_a_new_copy(make_pool, start_router):
    pool = make_pool(ROUTES)
    router = start_router(pool)
    [original] = pool.submit(job(extra="periodic_hold = isString(RoutedBy) && Mended =!= true"))
    held = wait_for(pool, original, JobStatus=5, HoldCopiedFromTargetJob=True)["RoutedToJobId"]
    pool.run("condor_qedit", original, "Mended=true", user=pool.users[0])
    pool.run("condor_release", original, user=pool.users[0])
    assert pool.job(copy_of(pool, original, other_than=held))["Mended"] is True
    assert events(pool.home() / "job.log", original) == [0, 12, 13]
    assert router.metric("evrouter_jobs_finished_total", outcome="copy_removed") == 0


def test_a_removed_job_goes_at_once_and_its_place_when_its_copy_has_stopped(
    make_pool, start_router
):
    one = route("one", "SET Requirements true\nMaxJobs = 1", "scheduler")
    pool = make_pool(ROUTES + one + "MAX_JOB_MIRROR_UPDATE_LAG = 1")
    router = start_router(pool)
    first, second = pool.submit(slow_to_stop(pool, "one"), count=2)
    wait_until(lambda: lines(pool, "up"))
    pool.run("condor_rm", first, user=pool.users[0])
    finished(pool, first)
    wait_until(lambda: router.metric("evrouter_stuck_pairs") == 1)
    assert every_copy(pool) == [first]
    (pool.home() / "go").touch()
    assert finished(pool, second)["JobStatus"] == 4


def test_a_job_that_is_removed_while_the_router_is_down_is_cleaned_up(make_pool, start_router):
    pool = make_pool(HOOKED)
    add_hooks(pool, "K", cleanup="echo >> cleaned")
    router = start_router(pool)
    [original] = pool.submit(job())
    copy = copy_of(pool, original)
    router.stop()
    [plain] = pool.submit(job("nothing"))
    pool.run("condor_rm", pool.users[0], user=pool.users[0])
    finished(pool, plain)
    router.start()
    assert [finished(pool, each)["JobStatus"] for each in (original, copy)] == [3, 3]
    assert len(lines(pool, "cleaned")) == 1


def test_an_edit_in_place_keeps_what_the_user_edited_during_the_hook(make_pool, start_router):
    pool = make_pool(HOOKED + route("edit", 'EditJobInPlace = true\nSET Want "done"'))
    add_hooks(pool, "K", translate=f"{ECHO_AD}; touch waiting; {GATE}")
    router = start_router(pool)
    [original] = pool.submit(job("edit", extra="request_memory = 100"))
    wait_until((pool.home() / "waiting").exists)
    pool.run("condor_qedit", original, "RequestMemory=4000", "Mine=1", user=pool.users[0])
    router.cli("explain", original).check_returncode()  # it has then seen the edit
    (pool.home() / "go").touch()
    ad = wait_for(pool, original, Want="done")
    assert (ad["RequestMemory"], ad.get("Mine")) == (4000, 1)


def test_an_edit_in_place_is_one_transaction_with_its_deletions(make_pool, start_router):
    edit = 'EditJobInPlace = true\nSET Mark 1\nDELETE Old\nSET Want "done"'
    pool = make_pool(ROUTES + route("edit", edit))
    [original] = pool.submit(job("edit"))
    pool.run("condor_qedit", original, "Old", "1")
    start_router(pool)
    assert "Old" not in wait_for(pool, original, Mark=1)
    log = (pool.dir / "spool/job_queue.log").read_text()
    [transaction] = [each for each in log.split("\n105") if " Mark " in each]
    written = re.findall(rf"(10[34]) {original} (\w+)", transaction)
    assert sorted(written) == [("103", "Mark"), ("103", "Want"), ("104", "Old")]


def test_an_edit_that_a_schedds_restart_cuts_short_is_applied_once(make_pool, start_router):
    filler = "".join(f"SET Filler{n} {n}\n" for n in range(400))
    edit = f'EditJobInPlace = true\nEVALSET Twice Twice * 2\n{filler}SET Want "done"'
    pool = make_pool(ROUTES + route("edit", edit))
    start_router(pool)
    [original] = pool.submit(job("edit", extra="+Twice = 1"))
    wait_until(lambda: "Filler5 " in (pool.dir / "spool/job_queue.log").read_text())
    pool.restart_schedd(kill=True)
    ad = wait_for(pool, original, Want="done", Filler399=399)
    assert ad["Twice"] == 2


@pytest.mark.parametrize("source", ["", NO_QUEUE_LOG], ids=["log", "queries"])
def test_releasing_originals_and_copies_together_keeps_the_copies(make_pool, start_router, source):
    limits = "JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE = 100\nJOB_ROUTER_POLLING_PERIOD = 1\n"
    pool = make_pool(ROUTES + limits + source)
    start_router(pool)
    originals = pool.submit(job(), count=100)
    wait_until(lambda: len(every_copy(pool)) == len(originals))
    pool.run("condor_hold", "-constraint", "isString(RoutedBy)")
    wait_until(lambda: len(pool.jobs("JobStatus == 5")) == 2 * len(originals))
    pool.run("condor_release", "-all")
    wait_until(lambda: len(pool.jobs("HoldCopiedFromTargetJob =?= false")) == len(originals))
    assert every_copy(pool) == sorted(originals)
