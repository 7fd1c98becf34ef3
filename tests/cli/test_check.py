"""`check`, with and without a schedd."""

import json

import pytest

from tests.harness import Pool, Router
from tests.support.commands import text
from tests.support.routing import ROUTES


@pytest.fixture
def unstarted(condor):
    pool = Pool(condor, ROUTES)
    yield pool
    pool.close()


def findings(pool, exit_code):
    done = Router(pool).cli("check", "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["ok"]) == (exit_code, exit_code == 0)
    return answer["findings"]


def test_a_sound_configuration_needs_no_schedd(unstarted):
    unstarted.configure("JOB_ROUTER_DEBUG = D_FULLDEBUG")
    unstarted.configure("JOB_ROUTER2 = $(JOB_ROUTER)\nJOB_ROUTER2_ARGS = -local-name JOB_ROUTER2")
    assert findings(unstarted, 0) == []
    shown = text(Router(unstarted), "check")
    assert "authentication was not tested" in shown and "--verbose" in shown
    assert not (unstarted.dir / "evrouter").exists()


@pytest.mark.parametrize("first_line", ["# More routes", "MORE = routes"])
def test_lines_that_end_in_a_carriage_return_alone_are_named(unstarted, first_line):
    file = unstarted.dir / "more.conf"
    file.write_bytes(f"{first_line}\r\nJOB_ROUTER_MAX_JOBS = 5\r\n".encode())
    unstarted.configure(f"include : {file}")
    assert findings(unstarted, 0) == []
    file.write_bytes(file.read_bytes().replace(b"\n", b""))
    [finding] = findings(unstarted, 1)
    assert finding["where"] == str(file) and "carriage return" in finding["message"]


@pytest.mark.parametrize(
    ("setting", "severity", "words"),
    [
        ("JOB_ROUTER_POLING_PERIOD = 5", "error", "did you mean JOB_ROUTER_POLLING_PERIOD?"),
        ("SITE_HOOK_TRANSLATE = /bin/cat", "error", "did you mean SITE_HOOK_TRANSLATE_JOB?"),
        ("SITE_HOOK_JOB_CLEANUP = $(LOG)/missing", "error", "No such file"),
        ("SITE_HOOK_JOB_CLEANUP = $(LOCAL_DIR)/condor_config", "error", "not an executable"),
        ("EVROUTER_HOOK_ATTEMPTS = 0\nA_HOOK_JOB_CLEANUP = /bin/true", "error", "at least 1"),
        ("ENABLE_USERLOG_LOCKING = perhaps", "error", "must be true or false"),
        ("SYSTEM_PERIODIC_HOLD = 1 +", "advice", "is no expression"),
        ("EVENT_LOG = $(LOG)", "error", "cannot be read"),
        ("EVROUTER_SCHEDD2_EVENT_LOG = /var/log/other", "advice", "names a second schedd"),
        ("EP_HOOK_JOB_EXIT = /ep/exit\nEP_HOOK_JOB_EXIT_TIMEOUT = 0", "error", "will fail"),
        ("EP_HOOK_JOB_EXIT = /ep/exit\nSTARTER_JOB_HOOK_KEYWORD = ep", "advice", "starter's hook"),
        ("JOB_ROUTER_HOOK_KEYWORD = NONE", "advice", "NONE_HOOK_"),
        ("JOB_ROUTER_ROUTE_wait = Requirements = true", "error", "REQUIREMENTS"),
        ("this is no setting", "error", "cannot read HTCondor's configuration"),
    ],
)
def test_a_mistake_is_named_with_its_place(unstarted, setting, severity, words):
    unstarted.configure(setting)
    [finding] = findings(unstarted, int(severity == "error"))
    assert finding["severity"] == severity and words in finding["message"]
    assert "50-local" in finding["where"] + finding["message"]


def test_an_event_log_that_is_off_is_only_advice(unstarted):
    unstarted.configure("EVENT_LOG =")
    [finding] = findings(unstarted, 0)
    assert finding["severity"] == "advice" and "EVENT_LOG is not set" in finding["message"]


@pytest.mark.main_path
def test_authentication_is_tried_on_a_running_schedd(make_pool):
    pool = make_pool(ROUTES)
    assert findings(pool, 0) == []
    assert "not tested" not in text(Router(pool), "check")
    pool.configure("JOB_ROUTER.SEC_DEFAULT_AUTHENTICATION_METHODS = PASSWORD")
    [finding] = findings(pool, 1)
    assert "authenticate" in finding["message"].lower()
