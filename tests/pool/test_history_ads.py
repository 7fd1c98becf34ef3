"""In the schedd's history, an original looks as the stock router leaves it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import wait_until
from tests.support.hooks import GATE, add_hooks, lines
from tests.support.routing import ROUTES, copy_of, finished, job, route, wait_for

EDIT = route("edit", 'EditJobInPlace = true\nSET Want "edited"')
CONFIG = f"""{ROUTES}{EDIT}
JOB_ROUTER_POLLING_PERIOD = 1
JOB_ROUTER.SYSTEM_PERIODIC_REMOVE = Rule =?= "plain" && JobStatus == 2
JOB_ROUTER.SYSTEM_PERIODIC_REMOVE_NAMES = told named
JOB_ROUTER.SYSTEM_PERIODIC_REMOVE_told = Rule =?= "told" && JobStatus == 2
JOB_ROUTER.SYSTEM_PERIODIC_REMOVE_told_REASON = "the site says no"
JOB_ROUTER.SYSTEM_PERIODIC_REMOVE_named = Rule =?= "named" && JobStatus == 2
"""
# Ours alone: the first is HTCondor's, and the others say how often and where a try has failed.
ONLY_OURS = {"JobAbortEventLogged", "EvrouterFailures", "LastRouteName0"}
SEEN_BY_CHANCE = {"ShadowBday"}  # a copy has it only while it runs
OF_ONE_RUN = (
    *("Date", "Id", "Time", "Cpu", "Iwd", "UserLog", "Cmd", "Start", "Finish"),
    *("EnteredCurrentStatus", "JobFinishedHookDone"),
)


def histories(pool):
    """The last ads of jobs that end in every way."""
    user, gate = pool.users[0], pool.script("gate", f"cd {pool.home()}; {GATE}")
    gated = job("run", extra=f"executable = {gate}")
    rules = {
        "own rule": "periodic_remove = JobStatus == 2 && isUndefined(RoutedBy)",
        "timer": "",
        **{name: f'+Rule = "{name}"' for name in ("plain", "told", "named")},
    }
    descriptions = {
        **dict.fromkeys(("completed", "completed at the second try"), gated),
        **dict.fromkeys(("removed", "held and removed", "removed with its copy held"), job()),
        "removed while running": job("run", 600),
        "edited": job("edit"),
        **{name: job("run", 600, rule) for name, rule in rules.items()},
    }
    jobs = {name: pool.submit(text)[0] for name, text in descriptions.items()}
    [jobs["spooled"]] = pool.submit(gated, spool=True)

    retried = jobs["completed at the second try"]
    first = wait_for(pool, retried, JobStatus=2)["RoutedToJobId"]
    pool.run("condor_rm", first)
    wait_for(pool, retried, JobStatus=2, RoutedToJobId=copy_of(pool, retried, other_than=first))
    for name in ("completed", "spooled", "timer"):
        wait_for(pool, jobs[name], JobStatus=2)
    pool.run("condor_qedit", jobs["timer"], "TimerRemove=1", user=user)
    (pool.home() / "go").touch()

    pool.run("condor_hold", copy_of(pool, jobs["removed with its copy held"]))
    wait_for(pool, jobs["removed with its copy held"], JobStatus=5)
    copy_of(pool, jobs["held and removed"])
    pool.run("condor_hold", jobs["held and removed"], user=user)
    wait_for(pool, jobs["held and removed"], Managed="Schedd")
    wait_for(pool, jobs["removed while running"], JobStatus=2)
    wait_for(pool, jobs["edited"], Want="edited")
    wait_for(pool, jobs["spooled"], Managed="ScheddDone")
    pool.run("condor_transfer_data", jobs["spooled"], user=user)
    removed = [each for name, each in jobs.items() if "removed" in name or name == "edited"]
    pool.run("condor_rm", *removed, user=user)
    pool.run("condor_qedit", jobs["spooled"], "LeaveJobInQueue=false", user=user, check=False)
    return {name: finished(pool, each) for name, each in jobs.items()}


@pytest.mark.main_path
def test_both_routers_leave_the_same_ads(make_pool, start_router):
    pools = [make_pool(CONFIG), make_pool(CONFIG)]
    pools[0].start_stock_router()
    start_router(pools[1])
    with ThreadPoolExecutor() as threads:
        theirs, ours = threads.map(histories, pools)

    def lasting(ads):
        return {
            (case, name): "any" if name.endswith(OF_ONE_RUN) else str(value)
            for case, ad in ads.items()
            for name, value in ad.items()
            if name not in ONLY_OURS | SEEN_BY_CHANCE and value is not None
            if (case, name) != ("spooled", "LeaveJobInQueue")  # it may have left before our edit
        }

    assert lasting(ours).items() ^ lasting(theirs).items() == set()
    assert ours["told"]["RemoveReason"] == "the site says no"
    assert ours["completed at the second try"]["EvrouterFailures"] == 1


def test_a_job_that_is_removed_just_after_it_completed_is_done(make_pool, start_router):
    pool = make_pool(f"{ROUTES}JOB_ROUTER_HOOK_KEYWORD = K")
    add_hooks(pool, "K", cleanup=f"echo >> cleaning; {GATE}")
    start_router(pool)
    [original] = pool.submit(job("run"))
    wait_until(lambda: lines(pool, "cleaning"))
    pool.run("condor_rm", original, user=pool.users[0])  # as DAGMan does
    (pool.home() / "go").touch()
    assert finished(pool, original)["Managed"] == "ScheddDone"


def test_an_edit_in_place_that_works_at_last_leaves_no_reason(make_pool, start_router):
    pool = make_pool(f"{ROUTES}{EDIT}JOB_ROUTER_HOOK_KEYWORD = K\nEVROUTER_COOL_DOWN = 1")
    add_hooks(pool, "K", translate="[ -e go ] && sed 1,2d")
    start_router(pool)
    [original] = pool.submit(job("edit"))
    wait_until(lambda: pool.job(original).get("EvrouterReason"))
    (pool.home() / "go").touch()
    assert "EvrouterReason" not in wait_for(pool, original, Want="edited")
