"""Help, completion, wrong usage, and what the commands leave unimported."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from evrouter.cli.main import main
from tests.harness import Pool, Router
from tests.support.routing import ROUTES


def test_help_lists_every_command_and_the_exit_codes():
    shown = CliRunner().invoke(main, ["--help"]).output
    assert "Exit codes" in shown and "_EVROUTER_COMPLETE" in shown
    for command in ("check", "status", "jobs", "explain", "history", "hook", "pause", "resume"):
        assert f"\n  {command} " in shown
        assert "--json" in CliRunner().invoke(main, [command, "--help"]).output


@pytest.mark.parametrize(
    "line",
    ["explain", "explain 1.0 --ad -", "history 1.x", "jobs --waiting --stuck", "jobs --state odd"],
)
def test_wrong_usage_exits_with_2(line):
    assert CliRunner().invoke(main, line.split()).exit_code == 2


def test_commands_states_and_routes_are_completed(condor):
    pool = Pool(condor, ROUTES)
    try:
        for line, word in {"st": "status", "pause w": "wait", "jobs --state ru": "running"}.items():
            shell = {
                "_EVROUTER_COMPLETE": "bash_complete",
                "COMP_WORDS": f"evrouter {line}",
                "COMP_CWORD": str(len(line.split())),
            }
            assert Router(pool, env=shell).cli().stdout == f"plain,{word}\n"
    finally:
        pool.close()


def test_asking_the_daemon_imports_nothing_slow():
    code = "import sys; from evrouter.cli import explain, jobs, main, status; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, check=True, text=True
    )
    assert not {"htcondor2", "classad2", "asyncio", "rich"} & set(loaded.stdout.split())
