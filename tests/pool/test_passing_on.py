"""A user's edits of an original reach its copy, but never get round the route."""

import pytest

from tests.harness import wait_until
from tests.support.commands import report, text
from tests.support.routing import IMPERSONATE, NO_QUEUE_LOG, ROUTES, copy_of, job, route, wait_for

RULES = route("gpu", "MaxJobs = 0", requirements="WantGpu =?= true") + route(
    "capped",
    """EVALSET RequestCpus min({RequestCpus, 4})
  SET Note "the route's"
  DEFAULT Project "none"
  DELETE Secret
  DELETE /^Private/
  if defined MY.Big
    SET RequestDisk 1
  endif
  COPY Requirements Kept""",
    requirements='Want == "capped" && Size < 10',
)
JOB = job(
    "capped", extra='+Size = Inner\n+Inner = 1\n+Project = "p"\n+Plain = 1\nrequest_memory = 100'
)
FIXED = "RequestCpus Note Project Secret PrivateKey Big Size Inner WantGpu".split()  # noqa: SIM905


def not_passed_on(router, original):
    edits = report(router, "explain", original)["edits_not_passed_on"]
    return {edit["attribute"]: edit["why"] for edit in edits}


@pytest.mark.main_path
@pytest.mark.parametrize("settings", ["", NO_QUEUE_LOG], ids=["log", "queries"])
def test_edits_reach_the_copy_unless_the_route_has_a_say(make_pool, start_router, settings):
    pool = make_pool(RULES + settings + "JOB_ROUTER_POLLING_PERIOD = 0.5")
    router, user = start_router(pool), pool.users[0]
    [original] = pool.submit(JOB)
    before = pool.job(copy := copy_of(pool, original))
    for name in FIXED:
        pool.run("condor_qedit", original, name, "64", user=user)
    for memory in (200, 300):
        pool.run("condor_qedit", original, "RequestMemory", str(memory), user=user)
        marks = wait_for(pool, copy, RequestMemory=memory)["EvrouterInherited"]
    pool.run("condor_qedit", "-constraint", "true", "RequestMemory", "400", user=user)
    wait_until(lambda: pool.job(copy)["EvrouterInherited"] != marks)
    pool.run("condor_qedit", original, "RequestMemory", "300", user=user)
    wait_for(pool, copy, RequestMemory=300)
    for name in ("StageOutSite", "Submit_Tag", "LastJobOfBatch"):  # only like HTCondor's own
        pool.run("condor_qedit", original, name, "5", user=user)
        wait_for(pool, copy, **{name: 5})
    pool.run("condor_prio", "-p", "7", original, user=user)
    pool.run("condor_qedit", original.partition(".")[0], "Added", '"new"', user=user)
    after = wait_for(pool, copy, JobPrio=7, Added="new")
    assert [after.get(name) for name in FIXED] == [before.get(name) for name in FIXED]
    assert set(not_passed_on(router, original)) == set(FIXED)
    assert "RequestCpus is 64 here and 1 in the copy: a route" in text(router, "explain", original)


def test_edits_while_the_router_is_down_reach_it_and_its_own_values_stay(make_pool, start_router):
    pool = make_pool(RULES + "PROTECTED_JOB_ATTRS = $(PROTECTED_JOB_ATTRS) Guarded\n")
    hook = pool.script("hook", "sed '1,/^------/d; /^Dropped /d'; echo Hooked = 2")
    pool.configure(f"JOB_ROUTER_HOOK_KEYWORD = K\nK_HOOK_TRANSLATE_JOB = {hook}")
    router = start_router(pool)
    [original] = pool.submit(JOB + "\n+Hooked = 1\n+Dropped = 1\n+Both = 1\n+Sum = 1+1")
    copy = copy_of(pool, original)
    router.kill()
    pool.run("condor_qedit", copy, "Both", "2", "Plain", "2")
    for name in ("Hooked", "Dropped", "Both", "Guarded", "RequestMemory", "PeriodicRelease"):
        pool.run("condor_qedit", original, name, "1+2")
    pool.restart_schedd()
    router.start()
    wait_until(lambda: pool.raw(copy)["RequestMemory"] == "1 + 2")
    after = pool.raw(copy)
    assert [after.get(name) for name in ("Hooked", "Dropped", "Both", "Plain", "Guarded")] == [
        "2",
        None,
        "2",
        "2",
        None,
    ]
    assert after["PeriodicRelease"] == "1 + 2"
    assert set(not_passed_on(router, original)) == {"Hooked", "Dropped", "Both"}
    assert "edit refused" in text(router, "explain", original)
    for hooked, plain in ((2, 5), (64, 6)):  # by way of the hook's own value
        pool.run("condor_qedit", original, "Hooked", str(hooked), "JobPrio", str(plain))
        assert wait_for(pool, copy, JobPrio=plain)["Hooked"] == 2


def test_an_edit_reaches_a_second_schedd(make_pool, start_router):
    batch = make_pool(IMPERSONATE)
    pool = make_pool(ROUTES + f"JOB_ROUTER_SCHEDD2_SPOOL = {batch.dir}/spool")
    router = start_router(pool)
    [original] = pool.submit(job(), spool=True)
    copy = copy_of(pool, original, destination=batch)
    assert not_passed_on(router, original) == {}
    pool.run("condor_qedit", original, "DAGManJobId", "1", "JobPrio", "-3", user=pool.users[0])
    assert "DAGManJobId" not in wait_for(batch, copy, JobPrio=-3)
    # Both schedds have one name, so without a pool the id would be taken for a job at home.
    answer = report(router, "explain", original)
    assert answer["commands"] == [] and "SCHEDD2_POOL" in text(router, "explain", original)


def test_of_a_copy_that_stock_made_only_policy_is_edited(make_pool, start_router):
    pool = make_pool(RULES + "JOB_ROUTER_POLLING_PERIOD = 1")
    pool.start_stock_router()
    [original] = pool.submit(JOB)
    copy = copy_of(pool, original)
    pool.stop_stock_router()
    router = start_router(pool)
    pool.run("condor_qedit", original, "Plain", "2", "PeriodicRelease", "true")
    assert wait_for(pool, copy, PeriodicRelease=True)["Plain"] == 1
    assert "stock router" in not_passed_on(router, original)["Plain"]


def test_new_input_files_do_not_reach_a_copy_whose_files_have_been_sent(make_pool, start_router):
    pool = make_pool(route("box", "JobShouldBeSandboxed = true"))
    router = start_router(pool)
    (pool.home() / "a").touch()
    files = "should_transfer_files = yes\ntransfer_input_files = a"
    [original] = pool.submit(job("box", extra=files))
    wait_for(pool, copy := copy_of(pool, original), JobStatus=1)
    pool.run("condor_qedit", original, "TransferInput", '"b"', "Plain", "2", user=pool.users[0])
    assert wait_for(pool, copy, Plain=2)["TransferInput"] == "a"
    assert "sent already" in not_passed_on(router, original)["TransferInput"]
