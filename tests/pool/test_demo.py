"""The demo shows what it promises, and leaves nothing behind."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DEMO = [sys.executable, "-m", "tests.demo"]

pytestmark = pytest.mark.usefixtures("condor")


def assert_nothing_is_left(output: str) -> None:
    folders = set(re.findall(r"/tmp/evrouter-pool-\w+", output))
    assert folders and not any(map(os.path.exists, folders))
    environments = subprocess.run(["ps", "axeww"], capture_output=True, check=True).stdout
    assert not any(f"CONDOR_CONFIG={folder}/".encode() in environments for folder in folders)


def test_jobs_are_routed_retried_and_finished() -> None:
    output = subprocess.check_output(DEMO, cwd=ROOT, text=True)
    for keyword in ("STEADY", "FLAKY"):
        assert re.search(rf"{keyword} +128 +\S+@node1 +0", output)
        assert re.search(rf"{keyword} +4096 +\S+@node2 +0", output)
    assert re.search(r'evrouter_hook_retries_total\{.*"FLAKY".*\} 2.0', output)
    assert "Restored 3 jobs" in output, output
    assert_nothing_is_left(output)


def test_ctrl_c_stops_everything() -> None:
    with subprocess.Popen(
        DEMO, cwd=ROOT, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as demo:
        assert demo.stdout
        output = ""
        for line in demo.stdout:
            output += line
            if "the allocation service is busy" in line:
                demo.send_signal(signal.SIGINT)
    assert output.endswith("Interrupted. evrouter and the pool have stopped.\n")
    assert_nothing_is_left(output)
