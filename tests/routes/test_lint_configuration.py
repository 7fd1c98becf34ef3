"""Findings that rest on more than one route's text."""

import pytest

from evrouter.config.load import load_config
from evrouter.config.table import ConfigTable
from evrouter.config.unused import unused_settings
from evrouter.routes.lint.whole_table import lint
from tests.routes.support import one_route
from tests.support.routing import route as whole_route

NBSP = "\u00a0"
POST = {"JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES": "T"}
PRE = {"JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES": "T"}
MAPPED = 'EVALSET A userMap("Teams.method", Owner)'
MAPS = {"JOB_ROUTER_CLASSAD_USER_MAP_NAMES": "teams Unused"}


def post(text):
    return POST | {"JOB_ROUTER_TRANSFORM_T": text}


def second_route(text):
    return {
        "JOB_ROUTER_ROUTE_NAMES": "Other Main",
        "JOB_ROUTER_ROUTE_Other": f"REQUIREMENTS X\n{text}",
    }


@pytest.mark.parametrize(
    ("body", "settings", "severity", "words"),
    [
        ('SET A "$(SITE)"', {"SITE": "north # for now"}, "advice", "SITE: the comment"),
        ('SET A "$(SITE)"', {"SITE": "$(B)", "B": "# none"}, "advice", "B: the comment"),
        ('site = north # for now\nSET A "$(site)"', {}, "advice", "the comment in `site ="),
        ("", {"JOB_ROUTER_NAME": "ce # new"}, "advice", "JOB_ROUTER_NAME: the comment"),
        ('SET A "$(SITE)"', {"SITE": f"{NBSP}north"}, "advice", "no-break space (U+00A0) at its"),
        ('SET A "$(SITE)"', {"SITE": "north\u200b"}, "advice", "(U+200B) after `north`"),
        (f'REQUIREMENTS A == "b{NBSP}c"', {}, "advice", "no-break space"),
        (MAPPED, MAPS, "error", "neither CLASSAD_USER_MAPFILE_Teams nor"),
        (MAPPED, MAPS | {"CLASSAD_USER_MAPFILE_Teams": "/"}, "error", "Is a directory"),
        ("EVALSET A own(1)", {"CLASSAD_USER_LIBS": "/own.so"}, "advice", "no function own()"),
        ("", {"JOB_ROUTER_SOURCE_JOB_CONSTRAINT": "regex(A, B)"}, "error", "no function regex()"),
        ("", {"SYSTEM_PERIODIC_REMOVE": "now() > 1"}, "advice", "no function now()"),
        ("", {"SYSTEM_PERIODIC_HOLD": "JobStatsu == 1"}, "advice", "did you mean JobStatus?"),
        ("", {"SYSTEM_PERIODIC_HOLD_NAMES": "Big"}, "advice", "SYSTEM_PERIODIC_HOLD_Big, which"),
        ("REQUIREMENTS HomeSit", {"SUBMIT_ATTRS": "HomeSite"}, "advice", "also has HomeSite"),
        ("", post('SET A "$(site)"'), "advice", "nothing sets $(site)"),
        (
            "",
            post("SET A $(size)") | second_route("UNIVERSE vanilla\nsize = 2"),
            "advice",
            "$(size) is empty for the jobs of Main,",
        ),
        (
            "size = 2",
            PRE | {"JOB_ROUTER_TRANSFORM_T": "SET A $(size)"},
            "advice",
            "no route has run yet",
        ),
    ],
)
def test_finding(body, settings, severity, words):
    [finding] = lint(one_route(body, **settings))
    assert finding.severity == severity and words in finding.message


@pytest.mark.parametrize(
    ("body", "settings"),
    [
        ("", {"NOT_READ": f"a{NBSP}b # comment"}),
        ('SET A "$(URL)"', {"URL": "https://example.org/page#part"}),
        ('SET A "$(EMPTY)"', {"EMPTY": ""}),
        (MAPPED, MAPS | {"CLASSAD_USER_MAPFILE_Teams": __file__}),
        (MAPPED, MAPS | {"CLASSAD_USER_MAPDATA_Teams": "* ann a"}),
        ("", post('SET A "$(default_queue)"')),
        ("", post("if defined size\nSET A $(size)\nendif")),
        ("", post("SET A $(TargetUniverse) == 5") | second_route("GridResource = batch slurm")),
        ("size = 1", post("REQUIREMENTS !X\nSET A $(size)") | second_route("UNIVERSE vanilla")),
    ],
)
def test_quiet(body, settings):
    assert lint(one_route(body, **settings)) == []


@pytest.mark.parametrize(("default_limit", "hidden"), [("10", []), ("2000", ["B"])])
def test_a_small_default_limit_spreads_jobs_over_like_routes(default_limit, hidden):
    config = {
        "JOB_ROUTER_SOURCE_JOB_CONSTRAINT": "WantJobRouter",
        "JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE": default_limit,
        "JOB_ROUTER_ROUTE_NAMES": "A B",
        "JOB_ROUTER_ROUTE_A": "GridResource = batch slurm",
        "JOB_ROUTER_ROUTE_B": "GridResource = arc b.example.org",
    }
    assert [finding.route for finding in lint(ConfigTable.of(config))] == hidden


def test_what_a_package_or_a_starter_sets_is_not_called_unused():
    config = {
        "JOB_ROUTER_DEFAULTS": "$(JOB_ROUTER_DEFAULTS_GENERATED)",
        "JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES": "False",
        "SITE_HOOK_UPDATE_JOB_INFO_ARGS": "-v",
    }
    assert list(unused_settings(ConfigTable.of(config))) == []
    assert list(unused_settings(ConfigTable.of({"JOB_ROUTER_DEFAULTS_GENERATED": "[]"}))) == []


@pytest.mark.parametrize(
    ("settings", "severities"),
    [
        (["JOB_ROUTER_MAX_JOB"], ["error"]),
        (["JOB_ROUTER_MAX_JOB", "JOB_ROUTER_MAX_JOBS"], ["advice"]),
        (["OLD_JOB_ROUTER_POLLING_PERIOD"], ["advice"]),
        (["ce.JOB_ROUTER_POLLING_PERIOD"], []),
    ],
)
def test_a_misspelt_setting_is_an_error_only_if_nothing_else_explains_it(settings, severities):
    findings = unused_settings(ConfigTable.of(dict.fromkeys(settings, "1")))
    assert [finding.severity for finding in findings] == severities


def test_a_finding_stays_the_same_when_its_line_moves(configure):
    text = (
        "JOB_ROUTER_ROUTE_NAMES = A\nJOB_ROUTER_ROUTE_A @=end\nREQUIREMENTS true\nSET A 1 +\n@end\n"
    )
    for config in (text, text + "JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE = many\n"):
        configure(config)
        before = lint(load_config())
        configure("\n\n" + config)
        after = lint(load_config())
        assert before != after
        assert [each.identity for each in before] == [each.identity for each in after]


WAITING = """
JOB_ROUTER_ROUTE_NAMES = Far
JOB_ROUTER_ROUTE_Far @=end
  REQUIREMENTS WantFar
  UNIVERSE vanilla
  {}
@end
"""
ONLY_COPIES = """
JOB_TRANSFORM_NAMES = Await
JOB_TRANSFORM_Await @=end
  REQUIREMENTS WantFar && RoutedBy is undefined
  SET Requirements ($(MY.Requirements)) && MY.RoutedBy isnt undefined
@end
"""


@pytest.mark.parametrize(
    ("body", "more", "severity"),
    [
        ("", ONLY_COPIES, "advice"),
        ("SET Requirements true", "", "note"),
        ("", "", None),
        ("", ONLY_COPIES + "SCHEDD_ENABLE_PER_USER_MATCH_LIMITS = false", None),
        ("", ONLY_COPIES + "SCHEDD.MAX_CONCURRENT_UPLOADS_PER_USER = 0", None),
        ("", ONLY_COPIES + "JOB_ROUTER_SCHEDD2_SPOOL = /elsewhere", None),
        ("", ONLY_COPIES.replace("WantFar", "WantOther"), None),
        ("MaxJobs = 1000000\nMaxIdleJobs = -1", ONLY_COPIES, None),
        ("EVALSET JobPrio JobPrio + 1", ONLY_COPIES, None),
        ("", ONLY_COPIES.replace("SET", "SET PreJobPrio1 isString(RoutedBy) ? 0 : -1\nSET"), None),
        ("EditJobInPlace = true", ONLY_COPIES, None),
    ],
)
def test_originals_that_starve_their_copies(body, more, severity, configure):
    configure(WAITING.format(body) + more)
    findings = lint(load_config())
    assert [finding.severity for finding in findings] == ([severity] if severity else [])
    for finding in findings:
        assert "MaxIdleJobs = 50" in finding.message and "oldest 20 jobs" in finding.message


@pytest.mark.parametrize(
    "text",
    [
        whole_route("r", "MaxJobs = $(UNSET)\n  FailureRateThreshold ="),
        whole_route("r", "copy_n = 2\n  SET X $EVAL(1 + copy_n)"),
        whole_route("r", "set_a = 1\n  SET X $(set_$(MY.Kind))"),
        whole_route("r", "SET Foo $(v:1)\n  v = Foo + 1"),
        whole_route("r", "SET Capability countMatches(Capability > 1, AvailableGPUs)"),
        whole_route("r", "SET X 1$SUBSTR(MY.Foo,0,3)"),
        whole_route("r")
        + "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = T\nJOB_ROUTER_TRANSFORM_T = SET Q $(gpus)",
        whole_route("r") + "JOB_ROUTER_ROUTE_NAMES = printed r\nEVROUTER_ROUTES_COMMAND = /routes",
    ],
)
def test_what_may_work_is_no_error_as_that_would_refuse_a_reload(text, configure):
    configure(f"{text}\n")
    assert [each for each in lint(load_config()) if each.severity == "error"] == []
