"""Settings, as people write them."""

import re
from pathlib import Path

import pytest

from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.config.hooks import HookType
from evrouter.config.unused import KNOWN
from evrouter.errors import ConfigError
from tests.support.settings import settings


def test_a_keyword_inherits_what_it_does_not_override():
    hooks = settings(
        EVROUTER_HOOK_TIMEOUT="5 * 60",
        site_hook_translate_job="/t",
        SITE_HOOK_TRANSLATE_JOB_ATTEMPTS="7",
        SITE_HOOK_JOB_EXIT="/old",
        SITE_HOOK_JOB_FINALIZE="/new",
        SITE_HOOK_CONCURRENCY="2",
    ).hooks
    chosen = hooks.of_job(Ad.of({"HookKeyword": '"Site"'}), Evaluator()).hooks
    translate, finalize = chosen[HookType.TRANSLATE], chosen[HookType.FINALIZE]
    assert (translate.timeout, translate.attempts, translate.concurrency) == (300, 7, 2)
    assert (finalize.path, finalize.attempts) == ("/new", 3)
    assert hooks.of_job(Ad(), Evaluator()).hooks == {}


def test_by_default_a_hook_has_time_to_boot_a_machine():
    hooks = settings(K_HOOK_TRANSLATE_JOB="/t").hooks.by_keyword["k"].hooks
    assert hooks[HookType.TRANSLATE].timeout == 1800


def test_a_spool_gives_a_schedds_files_and_the_same_spool_is_the_same_schedd():
    two = settings(JOB_ROUTER_SCHEDD2_SPOOL="/s", SCHEDD_ADDRESS_FILE="/a", EVENT_LOG="/e")
    assert two.destination.queue_log == Path("/s/job_queue.log")
    assert (two.source.event_log, two.destination.event_log) == (Path("/e"), None)
    one = settings(JOB_ROUTER_SCHEDD1_SPOOL="/s", JOB_ROUTER_SCHEDD2_SPOOL="/s")
    assert one.destination is one.source


@pytest.mark.parametrize(("text", "value"), [("TRUE", True), ("False", False), ("0", False)])
def test_flags_are_blind_to_case(text, value):
    assert settings(JOB_ROUTER_ROUND_ROBIN_SELECTION=text).round_robin is value


@pytest.mark.parametrize("text", ["ten", "10 s", "-1", "true", '"5"', 'real("inf")'])
def test_a_bad_number_names_its_setting(text):
    with pytest.raises(ConfigError, match="JOB_ROUTER_POLLING_PERIOD must be a number"):
        settings(JOB_ROUTER_POLLING_PERIOD=text)


def test_a_periodic_rule_that_the_schedd_ignores_is_ignored_too():
    policy = settings(
        SYSTEM_PERIODIC_HOLD="$(JobStatus != 3) && x", SYSTEM_PERIODIC_REMOVE="y"
    ).policy
    assert [rule.name for rule in policy.rules][2:] == ["PeriodicRemove", "SYSTEM_PERIODIC_REMOVE"]
    assert policy.ignored[0].message.startswith("SYSTEM_PERIODIC_HOLD is ignored")


def test_the_manual_lists_exactly_the_settings_that_are_read():
    manual = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    assert set(re.findall(r"`((?:JOB_|EV)ROUTER_[A-Z0-9_]+)`", manual)) == KNOWN
