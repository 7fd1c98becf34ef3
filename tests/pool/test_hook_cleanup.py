"""Every translate hook that ran gets its cleanup, with its output and its routing id."""

import pytest

from tests.harness import wait_until
from tests.support.hooks import ECHO_AD, GATE, add_hooks, lines
from tests.support.routing import ROUTES, copy_of, every_copy, finished, job, route, wait_for

CONFIG = (
    ROUTES + "JOB_ROUTER_HOOK_KEYWORD = K\nEVROUTER_COOL_DOWN = 600\nEVROUTER_HOOK_ATTEMPTS = 1\n"
)
BOOT = 'echo "$EVROUTER_ROUTING_ID" >> made'
PRINT = f'{ECHO_AD}; echo "Machine = 7"'
DELETE = 'echo "$EVROUTER_ROUTING_ID $(sed -n "s/^Machine = //p")" >> deleted'
IN_PLACE = 'EditJobInPlace = true\nSET Want "done"'


def cleaned(pool, machine=""):
    [made] = lines(pool, "made")[:1]
    return wait_until(lambda: lines(pool, "deleted"))[0] == f"{made} {machine}"


@pytest.mark.main_path
@pytest.mark.parametrize(
    "body",
    ["SET Forbidden true", "if $(MY.Owner)\nendif", IN_PLACE],
    ids=["the schedd refuses", "the route fails", "in place"],
)
def test_after_a_translate_that_leads_to_no_copy(make_pool, start_router, body):
    forbid = "SUBMIT_REQUIREMENT_NAMES = A\nSUBMIT_REQUIREMENT_A = Forbidden =!= true\n"
    pool = make_pool(CONFIG + forbid + route("r", body))
    add_hooks(pool, "K", translate=f"{BOOT}; {PRINT}", cleanup=DELETE)
    router = start_router(pool)
    pool.submit(job("r"))
    wait_until(lambda: lines(pool, "made"))
    assert cleaned(pool, 7)
    # A job that is still claimed at the restart would be translated again.
    wait_until(lambda: pool.jobs('EvrouterFailures =?= 1 || Want == "done"'))
    wait_until(lambda: router.metric("evrouter_workqueue_in_progress") == 0)
    router.restart()
    copy_of(pool, pool.submit(job(extra='+HookKeyword = "none"'))[0])
    assert (len(lines(pool, "made")), len(lines(pool, "deleted"))) == (1, 1)


@pytest.mark.parametrize("ending", ["condor_rm", "condor_hold", "exit 1", "exit 77"])
def test_after_a_translate_that_printed_nothing(make_pool, start_router, ending):
    pool = make_pool(CONFIG)
    by_user = ending.startswith("condor")
    add_hooks(pool, "K", translate=f"{BOOT}; {GATE if by_user else ending}", cleanup=DELETE)
    start_router(pool)
    [original] = pool.submit(job())
    wait_until(lambda: lines(pool, "made"))
    if by_user:
        # No user gets round the cleanup by choosing other hooks.
        pool.run("condor_qedit", original, "HookKeyword", '"none"')
        pool.run(ending, original)
    assert cleaned(pool)
    assert every_copy(pool) == []


@pytest.mark.parametrize("body", ["", IN_PLACE], ids=["copy", "in place"])
@pytest.mark.parametrize("meanwhile", ["nothing", "the job goes"])
def test_after_a_crash_during_translate(make_pool, start_router, body, meanwhile):
    pool = make_pool(CONFIG + route("r", body))
    add_hooks(pool, "K", translate=f"{BOOT}; {GATE}; {PRINT}", cleanup=DELETE)
    router = start_router(pool)
    [original] = pool.submit(job("r"))
    wait_until(lambda: lines(pool, "made"))
    router.kill()
    if meanwhile != "nothing":
        pool.run("condor_rm", original)
        pool.run("condor_rm", "-forcex", original, check=False)
        finished(pool, original)
    router.start()
    assert cleaned(pool)
    if meanwhile == "nothing":
        wait_until(lambda: len(lines(pool, "made")) == 2)
        assert len(lines(pool, "deleted")) == 1 and len(set(lines(pool, "made"))) == 2


@pytest.mark.parametrize(
    "rest",
    [
        "echo Machine = 7",
        f"{PRINT}; exit 1",
        f"echo booting; {PRINT}",
        f"{PRINT}; echo 'Owner = \"x\"'",
    ],
)
def test_a_failed_translate_that_names_its_machine_gets_no_second(make_pool, start_router, rest):
    pool = make_pool(CONFIG + "EVROUTER_HOOK_ATTEMPTS = 3")
    add_hooks(pool, "K", translate=f"{BOOT}; {rest}", cleanup=DELETE)
    start_router(pool)
    wait_for(pool, pool.submit(job())[0], EvrouterFailures=1)
    assert cleaned(pool, 7) and len(lines(pool, "made")) == 1


def test_none_for_a_translate_that_never_had_a_slot(make_pool, start_router):
    pool = make_pool(CONFIG + "K_HOOK_CONCURRENCY = 1")
    add_hooks(pool, "K", translate=f"{BOOT}; {GATE}", cleanup=DELETE)
    router = start_router(pool)
    originals = pool.submit(job(), count=4)
    wait_until(lambda: lines(pool, "made") and router.metric("evrouter_hooks_queued") == 3)
    pool.run("condor_rm", "-all")
    for original in originals:
        finished(pool, original)
    assert len(lines(pool, "deleted")) == len(lines(pool, "made"))


def test_after_the_copy_has_gone_while_the_daemon_was_down(make_pool, start_router):
    pool = make_pool(CONFIG)
    add_hooks(pool, "K", translate=f"{BOOT}; {PRINT}", cleanup=DELETE)
    router = start_router(pool)
    [original] = pool.submit(job())
    copy = copy_of(pool, original)
    router.kill()
    pool.run("condor_hold", original)
    pool.run("condor_rm", copy)
    pool.run("condor_rm", "-forcex", copy)
    finished(pool, copy)
    router.start()
    assert cleaned(pool, 7)
    assert [finished(pool, copy)["EvrouterRoutingId"]] == lines(pool, "made")
    wait_for(pool, original, Managed="Schedd", JobStatus=5)
