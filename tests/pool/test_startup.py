"""What keeps the daemon from starting gets one clear message."""

import contextlib
import re
import socket

import pytest

from tests.harness import Router, wait_until
from tests.support.routing import ROUTES, copy_of, job, route


def refusal(start_router, pool, **settings):
    env = {f"_CONDOR_{name}": value for name, value in settings.items()}
    router = start_router(pool, wait=False, env=env)
    assert router.wait() == 1
    [message] = [line for line in router.log.splitlines() if line.startswith("Error: ")]
    return message


def test_bad_settings_are_named_by_run_and_by_check(make_pool, start_router):
    pool = make_pool(ROUTES)
    cases = [
        ({"JOB_ROUTER_POLLING_PERIOD": "soon"}, "JOB_ROUTER_POLLING_PERIOD must be a number"),
        ({"EVROUTER_HOOK_ATTEMPTS": "0", "K_HOOK_JOB_CLEANUP": "/x"}, "EVROUTER_HOOK_ATTEMPTS"),
        ({"EVROUTER_METRICS_ADDRESS": "9718"}, "must be HOST:PORT"),
        ({"JOB_ROUTER_RELEASE_ON_HOLD": "maybe"}, "must be true or false"),
        ({"JOB_ROUTER_SOURCE_JOB_CONSTRAINT": "a ==="}, "JOB_ROUTER_SOURCE_JOB_CONSTRAINT"),
        ({"JOB_ROUTER_LOCK": "/nonexistent/lock"}, "cannot lock /nonexistent/lock"),
        ({"JOB_ROUTER_SCHEDD1_SPOOL": "/nonexistent"}, "cannot find schedd1"),
    ]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        cases.append(({"EVROUTER_METRICS_ADDRESS": address}, f"cannot listen on {address}"))
        for settings, words in cases:
            assert words in refusal(start_router, pool, **settings)
            env = {f"_CONDOR_{name}": value for name, value in settings.items()}
            assert words in Router(pool, env=env).cli("check").stdout


@pytest.mark.main_path
def test_the_lock_keeps_out_a_second_router_and_stays_usable_by_stock(make_pool, start_router):
    pool = make_pool(ROUTES + "JOB_ROUTER_POLLING_PERIOD = 1")
    router = start_router(pool)
    assert "another job router called jobrouter" in refusal(start_router, pool)
    stock = pool.release / "libexec/condor/condor_job_router"
    assert "Failed to get lock" in pool.run(stock, "-f", "-t", check=False).stderr
    router.stop()
    pool.start_stock_router()
    copy_of(pool, pool.submit(job())[0])
    assert "another job router called jobrouter" in refusal(start_router, pool)


def test_a_schedd_that_is_down_is_waited_for(make_pool, start_router):
    pool = make_pool(ROUTES)
    pool.stop_schedd()
    router = start_router(pool, wait=False)
    wait_until(lambda: "waiting for schedd1" in router.log)
    assert (router.get("/healthz").status, router.get("/readyz").status) == (200, 503)
    pool.start_schedd()
    router.wait_ready()
    copy_of(pool, pool.submit(job())[0])


def test_bindings_that_cannot_authenticate_name_the_cure(make_pool, start_router, condor23):
    pool = make_pool(ROUTES, release=condor23)
    message = refusal(start_router, pool, SEC_FS_ENFORCE_CHANNEL_BINDING="true")
    assert "runs HTCondor 23." in message
    assert "install the htcondor package that matches" in message


def test_lesser_problems_are_reported_once_and_the_rest_works(make_pool, start_router):
    lesser = """
JOB_ROUTER_POLING_PERIOD = 5
JOB_ROUTER_DEBUG = D_FULLDEBUG
JOB_ROUTER_ENTRIES = [ name = "old" ]
EVROUTER_SCHEDD1_EVENT_LOG = /nonexistent/EventLog
"""
    pool = make_pool(route("broken", "if") + ROUTES + lesser)
    router = start_router(pool)
    copy_of(pool, pool.submit(job())[0])
    for words in (
        "did you mean JOB_ROUTER_POLLING_PERIOD?",
        "JOB_ROUTER_DEBUG has no effect",
        "evrouter convert",
        "route broken is ignored",
        "the event log /nonexistent/EventLog cannot be read",
    ):
        assert router.log.count(words) == 1
    assert router.metric("evrouter_invalid_routes") == 2


def test_a_hidden_route_and_a_broken_one_are_named_with_their_lines(make_pool, start_router):
    many = "".join(route(f"r{n}") for n in range(12))
    catch_all, broken = route("all", requirements="true"), route("bad", requirements="1 +")
    pool = make_pool(many + broken + catch_all + route("late"))
    router = start_router(pool)
    assert re.search(r"route bad is ignored: /\S+, line \d+", router.log), router.log
    assert re.search(
        r"/\S+, line \d+: advice: route late: hidden by the earlier route all", router.log
    )
    assert [router.metric(f"evrouter_{kind}_routes") for kind in ("invalid", "hidden")] == [1, 1]
    assert pool.job(copy_of(pool, pool.submit(job("r11"))[0]))["RouteName"] == "r11"


def test_clients_that_say_nothing_silence_neither_metrics_nor_health(make_pool, start_router):
    router = start_router(make_pool(ROUTES))
    host, port = router.address.split(":")
    with contextlib.ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(socket.create_connection((host, int(port))))
        assert (router.get("/healthz").status, router.get("/metrics").status) == (200, 200)
