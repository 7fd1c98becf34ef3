"""Installed outside the checkout, with only its declared dependencies, evrouter routes a job.

The install guide's steps that need no systemd are run here too, and the rest in tests/site.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.harness import wait_until
from tests.harness.router import free_address
from tests.support.factories import MakePool, StartRouter
from tests.support.manual import commands

GUIDE = commands("install.md")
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


def test_the_guide_installs_from_a_clone(tmp_path):
    [script] = GUIDE["Install without a package"]
    for folder in ("/opt", "/usr/local/bin", "/etc/systemd/system"):
        (tmp_path / folder[1:]).mkdir(parents=True)
        script = script.replace(f" {folder}/", f" {tmp_path}{folder}/")
    script = script.replace("\n/opt/", f"\n{tmp_path}/opt/")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    subprocess.run(["env", f"PATH={path}", "sh", "-ec", script], cwd=ROOT, check=True)

    subprocess.run([tmp_path / "usr/local/bin/evrouter", "--version"], check=True)
    for unit in (tmp_path / "etc/systemd/system").iterdir():
        [program] = re.findall(r"^ExecStart=/(\S+)", unit.read_text(), re.MULTILINE)
        assert os.access(tmp_path / program, os.X_OK)


def test_the_guides_example_finishes_500_jobs_at_the_default_limits(make_pool, start_router):
    pool = make_pool(startds=1)
    path = f"PATH={Path(sys.executable).parent}:{pool.env['PATH']}"
    for block in GUIDE["2. Configure the schedd"] + GUIDE["3. Write a route"]:
        block = block.replace("/usr/share/evrouter/", f"{ROOT}/deploy/")
        address = f"_CONDOR_EVROUTER_METRICS_ADDRESS={free_address()}"
        pool.run("env", path, address, "sh", "-ec", block.replace("/etc/condor/", f"{pool.dir}/"))
    start_router(pool)

    submit = GUIDE["5. Route a job"][0].splitlines()[0]
    pool.run("sh", "-ec", submit.replace("-queue 1", "-queue 500"), user=pool.users[0])
    log = pool.home() / "hello.log"
    wait_until(lambda: log.read_text().count("Normal termination (return value 0)") == 500, 240)
