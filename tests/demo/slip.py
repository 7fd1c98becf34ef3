"""The commands of docs/changing-routes.md, run as they are written."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from tests.harness import Pool, Router, wait_until
from tests.support.manual import commands

JOBS = {"T1_North,T2_Lake": 1900, "T1_North": 957, "T1_South": 143}
_MATCHING = sum(count for sites, count in JOBS.items() if "T1_North" in sites)


def fill(pool: Pool) -> None:
    for sites, count in JOBS.items():
        pool.submit(f'executable = /bin/true\n+DESIRED_SITES = "{sites}"', count=count)


def walk_through(router: Router) -> Iterator[tuple[str, str, str]]:
    """Each heading, with its commands and what they print."""
    pool, path = router.pool, f"PATH={Path(sys.executable).parent}:{router.env['PATH']}"
    for heading, [block] in commands("changing-routes.md").items():
        script = block.replace("/etc/condor/", f"{pool.dir}/")
        reloads = router.log.count("reloaded")
        output = pool.run("env", path, "sh", "-ec", script, input="y\n").stdout
        if "condor_reconfig" in block:
            _wait_for_reload(router, reloads)
        wait_until(lambda: _is_at_rest(router), 60)
        yield heading, block, output.replace("[y/N]: ", "[y/N]: y\n")


def _wait_for_reload(router: Router, earlier: int) -> None:
    wait_until(lambda: router.log.count("reloaded") > earlier, 60)
    # That reload may have begun before the file was installed.
    wait_until(lambda: not json.loads(router.cli("status", "--json").stdout)["changed_files"], 60)


def _is_at_rest(router: Router) -> bool:
    """Each job of the route has been edited, or waits for the reason that is now in force."""
    if not router.metric("evrouter_routes"):
        return True
    reason = "paused" if router.metric("evrouter_route_paused") else "outside_share"
    edited = router.metric("evrouter_route_usage", limit="max_idle_edited_jobs")
    waiting = router.metric("evrouter_route_waiting_jobs", reason=reason)
    # A job counts as edited from the moment that its edit is under way.
    return edited + waiting == _MATCHING and not router.metric("evrouter_workqueue_in_progress")
