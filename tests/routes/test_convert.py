"""What `evrouter convert` prints must do what HTCondor 23.9 does with the bracketed form."""

import re
from pathlib import Path
from random import Random

import pytest
from click.testing import CliRunner

from evrouter.cli.convert import convert
from evrouter.config.load import load_config
from evrouter.errors import ConfigError
from evrouter.routes.lint.whole_table import lint
from evrouter.routes.table import build_table
from tests.routes.support import JOB, Configure, Explain, stock_answer, stock_log
from tests.support.factories import MakePool

ALLOW_ENTRIES = "JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES = true\n"
ENTRIES = r"""
SITE = north
JOB_ROUTER_DEFAULTS @=end
  [
    MaxIdleJobs = 10;
    Requirements = target.Owner is "user1";
    default_maxMemory = 2000;
    /* a comment; with ] in it */
    copy_RequestMemory = "orig_RequestMemory";
    delete_Note = true;
    set_Site = "$(SITE)";
    eval_set_RequestMemory = ifThenElse(maxMemory isnt null, maxMemory, default_maxMemory);
  ]
@end
JOB_ROUTER_ENTRIES @=end
  [ Name = "Big"; TargetUniverse = 5; least = 3; default_maxMemory = 4 * 2000;
    Requirements = TARGET.RequestCpus > least && Owner != "a;b]";
    set_Requirements = (TARGET.Cpus >= least) && regexp("^n\\d", Machine);
    set_Quoted = "say \"x\"";
    eval_set_Spare = TARGET.RequestCpus - least;
    eval_set_a_first = 1; eval_set_B_second = a_first + 1; ]
  /* another comment */
  [ Name = "Small"; GridResource = "batch slurm"; partition = "short";
    Requirements = RequestCpus <= 3;
    set_Parts = { 1, [ a = 1; b = 2 ] }; set_Match = "$$(Name)";
    eval_set_Queue = strcat(partition, "-", Owner); eval_set_NoTarget = TARGET.Owner;
    eval_set_Own = MY.partition; eval_set_Jobs = MY.RequestCpus;
    copy_Args = strcat("Old", "Args"); delete_Args = false; ]
  [ Name = "Small"; OverrideRoutingEntry = false; set_Loser = true; ]
@end
JOB_ROUTER_ROUTE_NAMES = Big Small
"""
NAMED = """
JOB_ROUTER_ROUTE_NAMES = Old
JOB_ROUTER_DEFAULTS = [ set_NotForNamedRoutes = 1; ]
JOB_ROUTER_ROUTE_Old = [ TargetUniverse = 5; Requirements = true; default_xcount = 8; \\
    JobShouldBeSandboxed = TARGET.RequestCpus > 100; set_A = 1.50; eval_set_B = A * 2; ]
JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = Cores
JOB_ROUTER_TRANSFORM_Cores = SET Cores $(default_xcount)
"""
MIXED = """
JOB_ROUTER_ROUTE_NAMES = Today Twice
JOB_ROUTER_ENTRIES @=end
  [ Name = "Twice"; Requirements = true; set_Which = 1; ]
  NAME Today
  REQUIREMENTS RequestCpus > 3
  SET Which 2
  TRANSFORM 1
  [ Name = "Twice"; Requirements = true; set_Which = 3; ]
@end
"""
JOBS = [JOB, JOB + "RequestCpus = 8\n", JOB + "maxMemory = 64\n", JOB + 'Owner = "user2"\n']


def converted(configure: Configure, config: str) -> str:
    configure(config)
    return CliRunner().invoke(convert, catch_exceptions=False).stdout


@pytest.mark.parametrize("old", [ENTRIES, NAMED, MIXED], ids=["entries", "named", "mixed"])
def test_same_result_as_23(
    old: str, condor: Path, condor23: Path, configure: Configure, explain_json: Explain
) -> None:
    new = old + converted(configure, old)
    for job in JOBS:
        expected = stock_answer(condor23, ALLOW_ENTRIES + old, job)
        assert expected.get("route")
        assert explain_json(new, job) == expected
        assert stock_answer(condor, new, job) == expected
    assert converted(configure, new) == ""
    assert [finding for finding in lint(load_config()) if finding.severity == "error"] == []


def test_settings_are_kept(configure: Configure) -> None:
    old = """JOB_ROUTER_DEFAULTS = [ MaxJobs = 7; MaxIdleJobs = 3; Requirements = true ]
JOB_ROUTER.JOB_ROUTER_ENTRIES = [ Name = "Site 1 (west)"; MaxJobs = 9; EditJobInPlace = TARGET.X ]
"""
    configure(old + converted(configure, old))
    table = build_table(load_config())
    (route,) = table.routes
    assert (route.name, route.max_jobs, route.max_idle_jobs) == ("Site_1_west", 9, 3)
    assert str(route.edit_in_place) == "X"
    assert not table.problems


@pytest.mark.parametrize("count", [3, 6, 30])
def test_unlisted_entries_keep_their_order(
    count: int, condor23: Path, configure: Configure
) -> None:
    random = Random(count)
    names = [f"site{random.randrange(10**6)}" for _ in range(count)]
    old = "JOB_ROUTER_ENTRIES = " + " ".join(f'[Name="{n}"; Requirements=true]' for n in names)
    listing = stock_log(condor23, ALLOW_ENTRIES + old, JOB, "-config")
    configure(old + "\n" + converted(configure, old))
    order = [route.name for route in build_table(load_config()).routes]
    assert order == re.findall(r'^Name +: "(\w+)"', listing, re.MULTILINE)


def test_entries_from_a_file_and_a_command(configure: Configure, tmp_path: Path) -> None:
    (tmp_path / "a").write_text('\ufeff[ Name = "A";\r\n Requirements = true; ]\r\n', "utf-8")
    (tmp_path / "b").write_text('[ Name = "B"; Requirements = true ]')
    old = f"JOB_ROUTER_ENTRIES_FILE = {tmp_path}/a\nJOB_ROUTER_ENTRIES_CMD = cat {tmp_path}/b\n"
    configure(old + converted(configure, old))
    table = build_table(load_config())
    assert ({route.name for route in table.routes}, table.problems) == ({"A", "B"}, ())


def test_schedd_transform(
    condor: Path, condor23: Path, configure: Configure, make_pool: MakePool
) -> None:
    old = """JOB_TRANSFORM_NAMES = Mark
JOB_TRANSFORM_Mark = [ Requirements = RequestCpus > 1; factor = 3; copy_RequestCpus = "Asked"; \\
    delete_Doomed = true; set_Lazy = Asked + 1; eval_set_Now = RequestCpus * factor; ]
"""
    submit = "executable=/bin/true\nhold=true\n+Doomed=1\nqueue request_cpus in 1,2\n"
    for release, config in ((condor23, old), (condor, old + converted(configure, old))):
        pool = make_pool(config, release=release)
        pool.submit(submit)
        shown = pool.run("condor_q", "-allusers", "-af:r", "Asked", "Doomed", "Lazy", "Now")
        assert shown.stdout.splitlines() == [
            "undefined 1 undefined undefined",
            "2 undefined Asked + 1 6",
        ]


@pytest.mark.parametrize(
    ("old", "message"),
    [
        ("JOB_ROUTER_ENTRIES = [ a = 1 b = 2 ]", "is a `;` missing"),
        ("N = 1 # one\nJOB_ROUTER_ENTRIES = [ a = $(N) ]", "`#` starts a comment only"),
        ("JOB_ROUTER_ENTRIES = [ a =\u00a01 + 2 ]", "no-break space"),
        ("JOB_ROUTER_ENTRIES = [ a = 1;", "expected `\\["),
        ("JOB_ROUTER_ENTRIES = [ a = 1 ] junk", "junk"),
        ("JOB_ROUTER_ROUTE_A = [ a = b; b = a ]", "refers to itself"),
        ('JOB_TRANSFORM_A = [ set_a = "x\\ny" ]', "line break"),
        ("JOB_ROUTER_ENTRIES_FILE = /no/such/file", "cannot read"),
        ("JOB_ROUTER_ENTRIES_CMD = false", "exited with status 1"),
    ],
)
def test_bad_input_is_named(old: str, message: str, configure: Configure) -> None:
    with pytest.raises(ConfigError, match=message):
        converted(configure, old)
