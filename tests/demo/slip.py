"""The commands of docs/changing-routes.md, run as they are written."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from tests.harness import Pool, Router, wait_until
from tests.support.manual import commands

JOBS = {"T1_North,T2_Lake": 1900, "T1_North": 957, "T1_South": 143}


def fill(pool: Pool) -> None:
    for sites, count in JOBS.items():
        pool.submit(f'executable = /bin/true\n+DESIRED_SITES = "{sites}"', count=count)


def walk_through(router: Router) -> Iterator[tuple[str, str, str]]:
    """Each heading, with its commands and what they print."""
    pool, path = router.pool, f"PATH={Path(sys.executable).parent}:{router.env['PATH']}"
    for heading, [block] in commands("changing-routes.md").items():
        script = block.replace("/etc/condor/", f"{pool.dir}/")
        reloads = router.log.count("reloaded") + ("condor_reconfig" in block)
        output = pool.run("env", path, "sh", "-ec", script, input="y\n").stdout
        wait_until(lambda reloads=reloads: router.log.count("reloaded") >= reloads)
        wait_until(lambda: _is_at_rest(router), 60)
        yield heading, block, output.replace("[y/N]: ", "[y/N]: y\n")


def _is_at_rest(router: Router) -> bool:
    looks = router.metric("evrouter_looks_total")
    time.sleep(0.3)
    is_busy = router.metric("evrouter_workqueue_in_progress")
    return not is_busy and router.metric("evrouter_looks_total") == looks
