"""Installed outside the checkout, with only its declared dependencies, evrouter routes a job."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.harness import wait_until
from tests.support.factories import MakePool, StartRouter

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
ROUTE = """
JOB_ROUTER_ROUTE_NAMES = local
JOB_ROUTER_ROUTE_local @=end
    REQUIREMENTS true
    UNIVERSE local
    SET Requirements true
@end
"""


def built_wheel(folder: Path) -> str:
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    [wheel] = folder.glob("*.whl")
    return str(wheel)


def git_url(folder: Path) -> str:
    """A new repository, so that uncommitted work is tested and the checkout need not be one."""
    shutil.copytree(ROOT / "evrouter", folder / "evrouter")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        subprocess.run([*git, *command], cwd=folder, check=True, capture_output=True)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_an_installed_evrouter_routes_a_job(
    source: Callable[[Path], str], tmp_path: Path, make_pool: MakePool, start_router: StartRouter
) -> None:
    venv = tmp_path / "venv"
    requirement = source(tmp_path / "source")
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/python", *PIP[1:], "install", requirement], check=True)
    shutil.rmtree(tmp_path / "source")

    pool = make_pool(ROUTE)
    start_router(pool, program=venv / "bin/evrouter", env={"PYTHONPATH": ""})
    pool.submit("executable = /bin/echo\narguments = routed\noutput = out\nlog = log")
    wait_until(lambda: "Job terminated" in (pool.home() / "log").read_text())
    assert (pool.home() / "out").read_text() == "routed\n"
