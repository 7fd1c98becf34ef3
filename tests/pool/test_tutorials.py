"""The tutorials' commands do what their pages say."""

import shutil
import sys
from collections import Counter
from pathlib import Path

from evrouter import hooklib
from tests.demo import slip
from tests.harness import wait_until
from tests.support.manual import DOCS, commands
from tests.support.routing import ROUTES, copy_of, job, wait_for


def test_a_slip_is_seen_undone_and_mended(make_pool, start_router):
    pool = make_pool()
    slip.fill(pool)
    outputs = {title: output for title, _, output in slip.walk_through(start_router(pool))}
    page = (DOCS / "changing-routes.md").read_text()
    for title in ("2. See what it would do", "4. Undo it"):
        assert outputs[title] in page
    assert outputs["Look at the result"].count('"T1_North,T2_Lake" -> undefined') == 3
    assert "open for 10% of jobs" in outputs["Open it to all"]
    sites = pool.run("condor_q", "-allusers", "-af", "DESIRED_SITES").stdout.split()
    assert Counter(sites) == {
        name + ",T2_Spare" * ("T1_North" in name): count for name, count in slip.JOBS.items()
    }


def test_the_python_hook_is_written_tried_and_installed(make_pool, start_router):
    pool = make_pool(ROUTES)
    router, folder = start_router(pool), pool.dir / "scripts"
    [first] = pool.submit(job(extra="hold = true"))
    # The jobs' owner may be unable to run the Python that runs the tests.
    (folder / "evrouter").mkdir()
    shutil.copy(hooklib.__file__, folder / "evrouter")
    (folder / "libexec").mkdir()
    python = pool.script("python", f'PYTHONPATH={folder} exec /usr/bin/python3 "$@"')
    places = {
        "#!/opt/evrouter/bin/python": f"#!/usr/bin/env {python}",
        "/opt/evrouter/bin/python": str(python),
        "/usr/local/": f"{folder}/",
        "/etc/condor/": f"{pool.dir}/",
    }
    path, shown = f"PATH={Path(sys.executable).parent}:{pool.env['PATH']}", ""
    for [script] in commands("python-hooks.md").values():
        for written, here in places.items():
            script = script.replace(written, here)
        shown += pool.run("env", path, "sh", "-ec", script).stdout
    assert 'ProjectName: (not set) -> "general"' in shown

    wait_until(lambda: "reloaded" in router.log)
    pool.run("condor_release", first)
    assert pool.job(copy_of(pool, first))["ProjectName"] == "general"
    [refused] = pool.submit(job(extra="request_gpus = 1"))
    assert "a GPU job needs +ProjectName" in wait_for(pool, refused, JobStatus=5)["HoldReason"]
