"""The wheel's private interface is used only where it has been tested, and may crash."""

import contextlib
import os
import re
import signal
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from evrouter.schedd.worker.qmgmt import SERIES
from tests.harness import Router, wait_until
from tests.support.processes import descendants, patched, stopped
from tests.support.routing import ROUTES, copy_of, every_copy, job

ROOT = Path(__file__).parents[2]


def test_the_requirement_admits_the_tested_series_and_no_other():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    [wanted] = [r for r in map(Requirement, project["dependencies"]) if r.name == "htcondor"]
    last_minor = {23: 10, 24: 12, 25: 20, 26: 20}
    series = [f"{major}.{minor}" for major, last in last_minor.items() for minor in range(last + 1)]
    assert [each for each in series if f"{each}.99" in wanted.specifier] == list(SERIES)
    tested = re.findall(r"test-with-([\d.]+)", (ROOT / "Makefile").read_text())
    assert tested == list(SERIES[:-1])


def test_another_series_is_refused_by_run_and_by_check(make_pool, start_router, tmp_path):
    env = patched(tmp_path, "import htcondor2; htcondor2.version = lambda: 'Version: 26.0.1 $'")
    pool = make_pool(ROUTES)
    router = start_router(pool, wait=False, env=env)
    assert router.wait() == 1
    [message] = router.log.splitlines()
    assert "26.0.1 cannot be used" in message
    checked = Router(pool, env=env).cli("check")
    assert checked.returncode == 1
    assert message.removeprefix("Error: ") in checked.stdout


def test_a_batch_whose_worker_crashes_is_tried_again(make_pool, start_router):
    pool = make_pool(ROUTES)
    router = start_router(pool)
    with stopped(router.pid):
        originals = pool.submit(job(), count=20)
        os.kill(pool.schedd_pid, signal.SIGSTOP)
    try:
        wait_until(lambda: router.metric("evrouter_workqueue_in_progress") == len(originals))
        wait_until(lambda: len(descendants(router.pid)) > 1)

        def crash_workers():
            for pid in descendants(router.pid)[1:]:
                with contextlib.suppress(ProcessLookupError):  # it died of the last round
                    os.kill(pid, signal.SIGSEGV)
            return router.metric("evrouter_schedd_call_errors_total", call="submit")

        wait_until(crash_workers)
    finally:
        os.kill(pool.schedd_pid, signal.SIGCONT)
    for each in originals:
        copy_of(pool, each)
    assert every_copy(pool) == sorted(originals)
    assert router.metric("evrouter_jobs_finished_total") == 0
