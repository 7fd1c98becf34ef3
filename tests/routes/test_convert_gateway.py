"""Converting at a gateway, whose package has each rule as a default and as a transform."""

import json

import pytest
from click.testing import CliRunner

from evrouter.cli.convert import convert
from evrouter.config.load import load_config
from evrouter.routes.lint.whole_table import lint
from evrouter.routes.table import build_table
from tests.routes.support import CASES, JOB, stock_answer

TRANSFORMS = r"""
HTCondorCEVersion = "1"
SITE_MAX_JOBS = 500
LONGEST = 4320
JOB_ROUTER_SOURCE_JOB_CONSTRAINT = true
JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = Tidy
JOB_ROUTER_TRANSFORM_Tidy @=end
  RENAME /^AuthToken.+/ old_\0
  DELETE Note
  SET Requirements TARGET.Cpus > 0
@end
JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = Sizes Lane
JOB_ROUTER_TRANSFORM_Sizes @=end
  EVALSET RequestMemory maxMemory ?: $(default_maxMemory:2000)
  EVALMACRO alone WantWholeNode is true && $(TargetUniverse) == 5
  if $(alone)
    SET RequestCpus TARGET.TotalCpus
  endif
@end
JOB_ROUTER_TRANSFORM_Lane @=end
  REQUIREMENTS Lane is undefined
  SET Lane "$(default_queue)"
@end
"""
GENERATED = """
JOB_ROUTER_TRANSFORM_Time = EVALSET BatchRuntime 60 * $(default_maxWallTime:$(LONGEST))
JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = $(JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES) Time
"""
DEFAULTS = """
JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES = true
JOB_ROUTER_DEFAULTS = $(JOB_ROUTER_DEFAULTS_GENERATED)
JOB_ROUTER_DEFAULTS_GENERATED @=end
  [ MaxJobs = $(SITE_MAX_JOBS);
    copy_RequestCpus = "AskedCpus";
    set_RequestCpus = WantWholeNode is true ? TotalCpus : AskedCpus;
    eval_set_RequestMemory = maxMemory ?: default_maxMemory ?: 2000;
    eval_set_BatchRuntime = 60 * (default_maxWallTime ?: $(LONGEST)); ]
@end
"""
SITE = """
JOB_ROUTER_ROUTE_NAMES = Today Local
JOB_ROUTER_ROUTE_Today @=end
  REQUIREMENTS WantToday
  TargetUniverse = 5
  default_maxMemory = 1234
@end
JOB_ROUTER_ENTRIES @=end
  [ Name = "Local"; TargetUniverse = 5; set_default_maxMemory = 3000; default_maxWallTime = 60;
    set_default_queue = strcat("of-", Owner); %s ]
@end
"""
TOKEN = 'AuthTokenSubject = "pilot"\n'
WHOLE_NODE = JOB + "WantWholeNode = true\n"
JOBS = [JOB, WHOLE_NODE, JOB + TOKEN + "maxMemory = 64\n", JOB + TOKEN + "WantToday = true\n"]


@pytest.fixture
def package(tmp_path):
    """Its last transform comes from a program, which HTCondor runs after it has read the rest."""
    (tmp_path / "generated").write_text(GENERATED)
    return f"{TRANSFORMS}LOCAL_CONFIG_FILE = /bin/cat {tmp_path}/generated|\n"


@pytest.fixture
def run(configure):
    def run_convert(config, *options, jobs=None):
        configure(config)
        return CliRunner().invoke(convert, options, jobs)

    return run_convert


def test_recorded_case(run, explain_json):
    old, job, expected = (
        (CASES / "bracketed/site-default" / name).read_text()
        for name in ("config", "job.ad", "expected.json")
    )
    assert explain_json(old + run(old).stdout, job) == json.loads(expected)


def test_every_ad_stays_as_23_made_it(package, run, explain_json, condor, condor23):
    old = package + DEFAULTS + SITE % "eval_set_Who = AuthTokenSubject;"
    done = run(old)
    assert done.stderr == "No difference for 4 sample jobs.\n"
    for job in JOBS:
        expected = stock_answer(condor23, old, job)
        assert explain_json(old + done.stdout, job) == expected
        assert stock_answer(condor, old + done.stdout, job) == expected
    assert lint(load_config()) == []


def test_a_job_cannot_bring_its_own_saved_values(package, run, explain_json):
    old = package + DEFAULTS + SITE % ""
    job = JOB + 'BeforePreRoute_AuthTokenSubject = "other"\n'
    ad = explain_json(old + run(old).stdout, job)["ad"]
    assert [name for name in ad if "AuthToken" in name] == []


def test_settings_still_reach_the_converted_route(package, run, explain_json):
    old = package + DEFAULTS + SITE.replace("default_maxWallTime = 60;", "") % ""
    answer = explain_json(old + run(old).stdout + "SITE_MAX_JOBS = 0\nLONGEST = 2\n", JOB)
    assert build_table(load_config()).route("Local").max_jobs == 0
    new = old + run(old).stdout + "LONGEST = 2\n"
    assert answer["route"] is None and explain_json(new, JOB)["ad"]["BatchRuntime"] == "120"


def test_a_macro_with_a_piece_of_an_expression_costs_no_other_its_place(package, run):
    piece = 'AND_VO = && target.Vo == "atlas"\n'
    done = run(package + DEFAULTS + piece + SITE % "Requirements = true $(AND_VO);")
    assert "MaxJobs = $(SITE_MAX_JOBS)" in done.stdout


def test_transforms_take_the_place_of_dropped_defaults(package, run, explain_json):
    old = package + SITE % ""
    done = run(old)
    assert "its transforms take their place" in done.stderr
    ad = explain_json(old + done.stdout, WHOLE_NODE)["ad"]
    asked = [ad[name] for name in ("RequestMemory", "BatchRuntime", "RequestCpus", "Lane")]
    assert asked == ["3000", "3600", "TARGET.TotalCpus", '"of-user1"']
    assert lint(load_config()) == []


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (
            "set_RequestMemory = 5000;",
            "RequestMemory was 5000, and would be 3000 (for a plain job)",
        ),
        ("eval_set_Who = AuthTokenSubject;", 'Who was "pilot", and would be undefined'),
        ("set_Cores = OriginalCpus;", "uses OriginalCpus"),
        ('set_batch_queue = "long";', "uses batch_queue"),
        ('eval_set_Vo = AuthTokenIssuer =?= "x" ? 1 : 2;', "reads AuthTokenIssuer, which a"),
        ('eval_set_Noted = Note ?: "no";', "reads Note, which a transform takes away"),
        (
            'eval_set_RequestMemory = maxMemory ?: (Vo =?= "big" ? 9000 : 3000);',
            "RequestMemory would be overwritten",
        ),
    ],
)
def test_it_fails_where_the_meaning_is_lost(rule, words, package, run):
    done = run(package + SITE % rule)
    assert (done.exit_code, done.stdout) == (1, "") and words in done.stderr
    done = run(package + SITE % rule, "--accept-differences")
    assert done.exit_code == 0 and "ROUTE_Local" in done.stdout and words in done.stderr


def test_the_copies_of_a_token_are_no_difference(package, run):
    rule = 'eval_set_Who = orig_AuthTokenSubject ?: "nobody";'
    assert run(package.replace(" old_", " orig_") + SITE % rule).exit_code == 0


def test_a_sites_own_jobs_are_compared(package, run):
    asked = 'eval_set_Asked = Cmd =!= "job.sh" ? unparse(Requirements) : "";'
    old = package + SITE % f"{asked} eval_set_Dice = random(1000000);"
    assert run(old).exit_code == 0
    done = run(old, "--ads", "-", jobs=f"-- Schedd: ce\n{JOB}\n{JOB}ProcId = 4\n")
    assert done.exit_code == 1 and done.stderr.count("difference: ") == 1
    assert 'and would be "TARGET.Cpus > 0" (for job 120.3)' in done.stderr


def test_a_name_that_a_policy_tests_cannot_change(run):
    old = 'JOB_ROUTER_ENTRIES = [ Name = "Site 1"; Requirements = true ]\n'
    assert "is now called Site_1" in run(old).stderr
    done = run(old + 'SYSTEM_PERIODIC_HOLD = RouteName =?= "Site 1"\n')
    assert done.exit_code == 1 and "SYSTEM_PERIODIC_HOLD" in done.stderr
