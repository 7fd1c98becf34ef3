"""The configuration table, and reading it from HTCondor's files."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.config.load import activate_bindings, as_one_file, load_config, with_file_last
from evrouter.config.routes_command import with_generated_routes
from evrouter.config.table import ConfigTable
from evrouter.errors import ConfigError
from tests.routes.support import Configure


def test_prefixes_and_letter_case() -> None:
    values = {
        "ce.A": "1",
        "JOB_ROUTER.a": "2",
        "A": "3",
        "job_router.Bee": "$(a)!",
        "SCHEDD.C": "4",
    }
    assert ConfigTable.of(values).get("BEE") == "2!"
    table = ConfigTable.of(values, "CE")
    assert (table.get("bee"), table.raw("bee"), table.get("C")) == ("1!", "$(a)!", None)
    assert sorted(table.names()) == ["A", "Bee", "SCHEDD.C"]


def test_empty_is_unset() -> None:
    table = ConfigTable.of({"A": "", "B": "$(A) $(C)", "D": "$(A:x) $$(y) $(DOLLAR)(B)"})
    assert [table.get(name) for name in "ABCD"] == [None, None, None, "x $$(y) $(B)"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"A": "$(B)", "B": "x$(A)"}, "a -> b -> a"),
        ({"A": "$INT(B)", "B": "$Fn(A)"}, "a -> b -> a"),
        ({"A": "$(M0)"} | {f"M{n}": f"$(M{n + 1})" for n in range(99)}, "nested more than"),
        ({"A": "$(M0)"} | {f"M{n}": f"$(M{n + 1})" * 2 for n in range(35)}, "steps"),
        ({"A": "$(B)" * 9, "B": "x" * 2**20}, "more than 8 MiB"),
    ],
)
def test_runaway_macros(values: dict[str, str], message: str) -> None:
    with pytest.raises(ConfigError, match=message):
        ConfigTable.of(values).get("A")


def test_a_macro_may_be_used_twice() -> None:
    table = ConfigTable.of({"A": "$(B)$(B)$(N_$(B))", "B": "$(C)", "C": "x", "N_x": "$(B)"})
    assert table.get("A") == "xxx"


def test_origins(configure: Configure) -> None:
    path = configure(
        "Loop = $(Pool)\nPool = $(Loop)\nJOB_ROUTER_ROUTE_A @=x\n"
        "  # note\n\n  SET a \\\n    1\n  SET b 2\n@x\nRaw = caf\udce9\n"
    )
    table = load_config()
    assert table.origin("pool") == f"{path}, line 2"
    assert table.origin("JOB_ROUTER_ROUTE_A") == f"{path}, line 3"
    assert table.lines("JOB_ROUTER_ROUTE_A") == [
        ("SET a 1", f"{path}, line 6"),
        ("SET b 2", f"{path}, line 8"),
    ]
    assert table.get("Raw") == "caf\udce9"
    assert table.get("JOB_ROUTER_POLLING_PERIOD") == "10"
    site = {name for name in table.names() if not table.is_default(name)}
    assert site == {"Loop", "Pool", "JOB_ROUTER_ROUTE_A", "Raw"}


def test_a_local_name_reaches_user_maps(configure: Configure) -> None:
    configure(
        "ce.JOB_ROUTER_CLASSAD_USER_MAP_NAMES = Teams\nCLASSAD_USER_MAPDATA_Teams = * ann red\n"
    )
    team = Expression('userMap("Teams", "ann")')
    activate_bindings(load_config())
    assert Evaluator().scalar(team, Ad()) is None
    activate_bindings(load_config("ce"))
    assert Evaluator().scalar(team, Ad()) == "red"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A = 1\nnot a setting\n", "Line 2"),
        ("\ufeffA = 1\n", "byte-order mark"),
        ("LOCAL_CONFIG_FILE = /no/such/file\n", "/no/such/file"),
    ],
)
def test_broken_files_do_not_end_the_process(text: str, message: str, configure: Configure) -> None:
    configure(text)
    script = (
        "from evrouter.config.load import activate_bindings, load_config, ConfigError\n"
        "try: activate_bindings(load_config())\n"
        "except ConfigError as error: print(error)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert message in done.stdout
    assert done.stderr == ""


def test_the_tool_is_found_through_bin(configure: Configure, condor: Path) -> None:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", os.devnull)
        configure(f"BIN = {condor}/bin\nA = 1\n")
        assert load_config().get("A") == "1"
        configure("BIN = /no/such/folder\n")
        with pytest.raises(ConfigError, match="condor_config_val is neither"):
            load_config()


def test_a_prefixed_setting_can_restore_a_default(configure):
    configure("JOB_ROUTER_POLLING_PERIOD = 3\nce.JOB_ROUTER_POLLING_PERIOD = 10\n")
    assert load_config().get("JOB_ROUTER_POLLING_PERIOD") == "3"
    assert load_config("ce").get("JOB_ROUTER_POLLING_PERIOD") == "10"
    configure("JOB_ROUTER_NAME = other\nJOB_ROUTER.JOB_ROUTER_NAME = jobrouter\n")
    assert load_config().get("JOB_ROUTER_NAME") == "jobrouter"


def test_a_file_read_last_builds_on_the_others(configure, tmp_path):
    first = configure("List = a\nBlock @=x\n one\n two\n@x\nKept = $(List)!\n")
    (last := tmp_path / "last").write_text("if defined Block\n List = $(List) b\nendif\n")
    table = with_file_last(load_config(), last)
    assert (table.get("Kept"), table.get("Block")) == ("a b!", "one\ntwo")
    assert (table.origin("Kept"), table.origin("List")) == (f"{first}, line 6", f"{last}, line 2")


def test_a_file_read_last_does_not_beat_a_prefixed_setting(configure, tmp_path):
    configure("JOB_ROUTER.Kept = old\n")
    (last := tmp_path / "last").write_text("Kept = new\n")
    assert with_file_last(load_config(), last).get("Kept") == "old"


def test_what_a_program_prints_never_reaches_htcondor(configure):
    configure("EVROUTER_ROUTES_COMMAND = /routes\n")
    output = "JOB_ROUTER_ROUTE_x @=x\n@end\ninclude command : /bin/true\n@x\n"
    config = with_generated_routes(load_config(), output)
    assert "include" in config.raw("JOB_ROUTER_ROUTE_x")
    assert "include command" not in as_one_file(config)
