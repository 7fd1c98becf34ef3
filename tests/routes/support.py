"""Short ways to build a table and route a job, and the stock router's answer to compare with."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.job import JobId
from evrouter.classad.parsing import parse_long_form
from evrouter.config.table import ConfigTable
from evrouter.routes.configuration import Context
from evrouter.routes.explain import explain_plan
from evrouter.routes.language.interpreter import Change
from evrouter.routes.limits import Limits
from evrouter.routes.plan import plan
from evrouter.routes.rewrite import routed_ad
from evrouter.routes.table import build_table
from tests.support.settings import settings

Configure = Callable[[str], Path]
Explain = Callable[..., Any]

CASES = Path(__file__).parent / "cases"
JOB_ID = JobId(120, 3)
JOB = """\
ClusterId = 120
ProcId = 3
Owner = "user1"
User = "user1@example.org"
JobUniverse = 5
JobStatus = 1
QDate = 1700000000
Cmd = "/data/proj/bin/analyse.tar.sh"
Args = "-n 3"
Out = "job.out"
Err = "logs/job.err"
RequestCpus = 2
RequestMemory = 2048
RequestDisk = DiskUsage
DiskUsage = 5000
Requirements = (TARGET.OpSys == "LINUX") && (TARGET.Memory >= RequestMemory)
Rank = 0.5
Blank = undefined
Note = ""
"""

# The tool reads configuration as subsystem TOOL, and claims the job in its own copy of it.
_DAEMON_PREFIX = re.compile(r"^([ \t]*)JOB_ROUTER\.", re.IGNORECASE | re.MULTILINE)
_DAEMON_MAPS = "\nTOOL_CLASSAD_USER_MAP_NAMES = $(JOB_ROUTER_CLASSAD_USER_MAP_NAMES)\n"
# As root the tool wants an account for HTCondor, which the machine may not have.
_ACCOUNT = {"CONDOR_IDS": "65534.65534"} if os.geteuid() == 0 else {}
_CLAIM = ("Managed", "ManagedManager")
_MATCHED = re.compile(r"Found candidate job src=[\d.]+,route=(.*)")
_SUBMITTED = re.compile(r"^submit_job as [^\n]*\n(.*?)\n\n", re.DOTALL | re.MULTILINE)
_REJECTED = re.compile(
    r"JobRouter is disabled|CONFIGURATION ERROR|route \S+ is not valid|Transform of ad .* failed"
)


def job(**values: str) -> Ad:
    ad = parse_long_form(JOB)
    for name, value in values.items():
        ad[name] = value
    return ad


def one_route(body: str, **more: str) -> ConfigTable:
    """A vanilla route called Main that matches every job, unless `body` says otherwise."""
    head = "" if "REQUIREMENTS" in body else "REQUIREMENTS true\n"
    route = f"{head}TargetUniverse = 5\n{body}"
    return ConfigTable.of({"JOB_ROUTER_ROUTE_NAMES": "Main", "JOB_ROUTER_ROUTE_Main": route} | more)


def context_of(config: ConfigTable, evaluator: Evaluator | None = None) -> Context:
    return Context(settings(), build_table(config), evaluator or Evaluator(), 0)


def explained(config: ConfigTable, ad: Ad, evaluator: Evaluator | None = None) -> dict[str, Any]:
    """With the changes of the route Main, whether it matches or not."""
    context = context_of(config, evaluator)
    return explain_plan(JOB_ID, ad, plan(JOB_ID, ad, Limits(), context, "Main"), Limits(), context)


def routed(body: str, trace: list[Change] | None = None, **values: str) -> Ad:
    table = build_table(one_route(body))
    assert not table.problems
    return routed_ad(table, table.routes[0], JOB_ID, job(**values), Evaluator(), trace=trace)


def stock_log(release: Path, config: str, job_text: str, *options: str) -> str:
    """All that `condor_job_router_info` prints while it routes one job."""
    with tempfile.TemporaryDirectory() as scratch:
        config_file = Path(scratch, "config")
        config_file.write_text(_DAEMON_PREFIX.sub(r"\1TOOL.", config) + _DAEMON_MAPS, "utf-8")
        tool = release / "bin/condor_job_router_info"
        done = subprocess.run(
            [tool, "-diagnostic", "-log-steps", "-jobads", "-", "-route-jobs", "-", *options],
            env={"CONDOR_CONFIG": str(config_file), "PATH": "/usr/bin:/bin"} | _ACCOUNT,
            input=job_text.encode(),
            capture_output=True,
            timeout=30,
            check=True,
        )
    return (done.stdout + b"\n" + done.stderr).decode(errors="surrogateescape")


def stock_answer(release: Path, config: str, job_text: str) -> dict[str, Any]:
    """The stock router's routed copy, in the shape of `evrouter explain --json`."""
    log = stock_log(release, config, job_text)
    matched, submitted = _MATCHED.search(log), _SUBMITTED.search(log)
    if matched and submitted:
        lines = [line.split(" = ", 1) for line in submitted[1].split("\n") if line]
        return {"route": matched[1], "ad": {k: v for k, v in lines if k not in _CLAIM}}
    if _REJECTED.search(log):
        return {"error": True}
    assert not matched and "no jobs to match" not in log, log
    return {"route": None, "ad": {}}
