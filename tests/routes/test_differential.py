"""Generated routes must give what `condor_job_router_info` gives.

`EVROUTER_TEST_ROUTE_SEEDS=200` runs more batches.
"""

import os
from pathlib import Path

import pytest

from evrouter.routes.rewrite import NOT_COPIED
from tests.routes.route_generator import RouteGenerator
from tests.routes.support import JOB, Explain, stock_answer

BATCHES = int(os.environ.get("EVROUTER_TEST_ROUTE_SEEDS", "6"))
BATCH_SIZE = 20
GRID_ROUTE = """
JOB_ROUTER_ROUTE_NAMES = Grid
JOB_ROUTER_ROUTE_Grid @=end
  REQUIREMENTS true
  JobShouldBeSandboxed = WantSandbox
@end
"""


@pytest.mark.parametrize("batch", range(BATCHES))
def test_generated_routes(batch: int, condor: Path, explain_json: Explain) -> None:
    routed = 0
    for seed in range(batch * BATCH_SIZE, (batch + 1) * BATCH_SIZE):
        config = RouteGenerator(seed).config()
        expected = stock_answer(condor, config, JOB)
        assert explain_json(config, JOB) == expected, f"seed {seed}\n{config}"
        routed += bool(expected.get("route"))
    assert routed > BATCH_SIZE // 3


@pytest.mark.parametrize(
    "rules",
    [
        "job.out=/a/b;logs/job.err=c",
        " job.out = /a/with space ; logs = /var/log",
        "job.out=second;second=third",
        r"broken;job.out=a\;b\=c",
        "logs=x;x/job.err=y",
        "job.out=osdf://host/path?a=b",
        "other=x",
    ],
)
def test_output_remaps(rules: str, condor: Path, explain_json: Explain) -> None:
    for sandbox in ("true", "false"):
        job = JOB + f'TransferOutputRemaps = "{rules}"\nWantSandbox = {sandbox}\n'
        assert explain_json(GRID_ROUTE, job) == stock_answer(condor, GRID_ROUTE, job)


def test_every_attribute_that_a_copy_loses(condor: Path, explain_json: Explain) -> None:
    job = "".join(f"{name} = 1\n" for name in NOT_COPIED if name != "ProcId") + JOB
    assert explain_json(GRID_ROUTE, job) == stock_answer(condor, GRID_ROUTE, job)
