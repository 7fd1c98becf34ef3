"""A reload that brings an error is refused, and generated routes outlast their program."""

import pytest

from tests.harness import wait_until
from tests.harness.accounts import daemon_account
from tests.support.commands import explained, report, state_folder, text
from tests.support.routing import ROUTES, copy_of, job, route

SLIP = route("slip", "EditJobInPlace = true\n  SET Sites strcat(Sites")


def route_names(router):
    return [
        each["name"] for each in report(router, "status")["routes"] if each["state"] != "deleted"
    ]


def refusal(router):
    router.reload()
    wait_until(lambda: router.metric("evrouter_config_last_reload_successful") == 0)
    return report(router, "status")["problems"][0]


def test_a_reload_with_a_new_error_is_refused(make_pool, start_router):
    pool = make_pool(ROUTES)
    router = start_router(pool)
    pool.configure(SLIP)
    assert "route slip" in refusal(router)
    assert route_names(router) == ["wait", "run"]
    assert "the last reload was refused" in router.get("/healthz").text


def test_errors_at_the_start_are_shown_and_block_no_reload(make_pool, start_router):
    pool = make_pool(ROUTES + SLIP)
    hook = pool.script("hook", "true")
    pool.configure(f"K_HOOK_JOB_CLEANUP = {hook}")
    router = start_router(pool)
    for shown in (router.log, text(router, "status"), router.get("/healthz").text):
        assert "error: route slip" in shown
    assert router.metric("evrouter_config_errors") == 1
    hook.unlink()
    (pool.dir / "config.d/10-first").write_text(route("first"))
    router.reload()
    wait_until(lambda: "first" in route_names(router))


def test_commands_reach_the_daemon_while_the_configuration_is_broken(make_pool, start_router):
    pool = make_pool(ROUTES)
    router = start_router(pool)
    (broken := pool.dir / "config.d/99-broken").write_text("not a setting\n")
    assert "99-broken" in refusal(router)
    assert report(router, "pause", "wait")["paused"]
    broken.unlink()


def test_an_included_command_that_fails_or_hangs_costs_no_route(make_pool, start_router):
    pool = make_pool()
    program = pool.script("routes", f"cat <<'END'{route('made')}END")
    included = pool.dir / "config.d/99-included"
    included.write_text(f"include command : {program}\n")
    router = start_router(pool)
    pool.script("routes", "exit 1")
    assert f"{program} printed nothing" in refusal(router)

    gate = pool.dir / "gate"
    pool.script("routes", f"touch {gate}; while [ -e {gate} ]; do sleep 0.1; done")
    router.reload()
    wait_until(gate.exists)
    assert route_names(router) == ["made"]
    included.unlink()
    gate.unlink()
    router.reload()
    wait_until(lambda: route_names(router) == [])


GENERATOR = """
EVROUTER_ROUTES_COMMAND = $(LOCAL_DIR)/scripts/routes "an argument"
EVROUTER_ROUTES_COMMAND_INTERVAL = 0.2
EVROUTER_ROUTES_COMMAND_TIMEOUT = 2
"""
PRINTS_A_ROUTE = """cat <<END
JOB_ROUTER_ROUTE_made @=end
  REQUIREMENTS Want == "made"
  UNIVERSE vanilla
  SET MadeBy "$(id -un), $1"
@end
END"""


def test_generated_routes_come_and_go(make_pool, start_router):
    pool = make_pool(ROUTES + GENERATOR)
    pool.script("routes", PRINTS_A_ROUTE)
    router = start_router(pool)
    assert route_names(router) == ["wait", "run", "made"]
    copy = pool.job(copy_of(pool, pool.submit(job("made"))[0]))
    assert copy["MadeBy"] == f"{daemon_account()}, an argument"
    router.reload()
    wait_until(lambda: "reloaded, with 3 routes" in router.log)

    pool.script("routes", "echo JOB_ROUTER_ROUTE_NAMES =")
    wait_until(lambda: route_names(router) == ["wait", "run"])
    explained(router, pool.submit(job("made"))[0], "no_route")


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("exit 3", "exited with 3"),
        ("sleep 60", "timed out"),
        ("true", "printed no route"),
        (PRINTS_A_ROUTE + "\necho no network >&2", "standard error: no network"),
        ("echo 'include command : /bin/id'", "line 1 is not part of a route"),
        (PRINTS_A_ROUTE.replace("@end", ""), "no @end"),
        (PRINTS_A_ROUTE.replace("SET MadeBy", "SET MadeBy ("), "line 4: error: route made"),
    ],
    ids=["fails", "hangs", "silent", "complains", "includes", "cut short", "mistaken"],
)
def test_the_last_good_generated_routes_stay(make_pool, start_router, program, words):
    pool = make_pool(ROUTES + GENERATOR)
    pool.script("routes", PRINTS_A_ROUTE)
    router = start_router(pool)
    pool.script("routes", program)
    wait_until(lambda: words in router.get("/healthz").text)
    router.restart()
    copy_of(pool, pool.submit(job("made"))[0])
    wait_until(lambda: router.metric("evrouter_generated_routes_stale") == 1)
    assert router.metric("evrouter_generated_routes_age_seconds") > 2
    pool.script("routes", PRINTS_A_ROUTE)
    wait_until(lambda: router.metric("evrouter_generated_routes_stale") == 0)


@pytest.mark.parametrize("how", ["reload", "restart"])
def test_the_routes_of_a_program_that_was_unset_do_not_come_back(make_pool, start_router, how):
    pool = make_pool(ROUTES + GENERATOR)
    pool.script("routes", PRINTS_A_ROUTE)
    router = start_router(pool)
    pool.configure("EVROUTER_ROUTES_COMMAND =")
    getattr(router, how)()
    wait_until(lambda: not (state_folder(pool) / "generated-routes.json").exists())
    pool.script("routes", "exit 3")
    pool.configure(GENERATOR)
    getattr(router, how)()
    wait_until(lambda: "exited with 3" in router.get("/healthz").text)
    assert route_names(router) == ["wait", "run"]


def test_an_included_command_that_fails_costs_a_route_no_value(make_pool, start_router):
    pool = make_pool(route("wait", 'SET Sites "$(SITES)"'))
    program = pool.script("sites", "echo SITES = north; echo UNUSED = 1")
    (pool.dir / "config.d/99-included").write_text(f"include command : {program}\n")
    router = start_router(pool)
    pool.script("sites", "echo no network >&2; exit 1")
    assert "the value of SITES would be lost" in refusal(router)
    assert pool.job(copy_of(pool, pool.submit(job())[0]))["Sites"] == "north"
    pool.script("sites", "echo SITES = south; echo a warning >&2")
    router.reload()
    wait_until(lambda: "reloaded" in router.log)
    assert pool.job(copy_of(pool, pool.submit(job())[0]))["Sites"] == "south"


def test_a_file_that_is_saved_while_the_daemon_starts_is_loaded(make_pool, start_router):
    pool = make_pool(ROUTES)
    (early := pool.dir / "config.d/60-early").touch()
    # It saves a file that HTCondor has read already, as an administrator could at that moment.
    saves = f"grep -q late {early} || cat > {early} <<'END'{route('late')}END\necho A = 1"
    (pool.dir / "config.d/99-last").write_text(f"include command : {pool.script('save', saves)}\n")
    router = start_router(pool)
    wait_until(lambda: "late" in route_names(router))
    assert "ready, with" in router.log.partition("reloaded, with 3 routes")[0]
