"""`history` against a real pool."""

import shutil
import stat

import pytest

from tests.harness import wait_until
from tests.support.commands import report, state_folder, text
from tests.support.routing import ROUTES, copy_of, finished, job


def happenings(router, job_id):
    return [event["what"] for event in report(router, "history", job_id)["events"]]


@pytest.mark.main_path
def test_a_timeline_outlasts_the_job_and_the_daemon(make_pool, start_router):
    pool = make_pool(ROUTES + "EVROUTER_UPDATE_INTERVAL = 0.1\n")
    body = '[ "$EVROUTER_ATTEMPT" = 1 ] && { echo busy >&2; exit 1; }\nsed 1,/^------/d'
    pool.configure(f"SITE_HOOK_TRANSLATE_JOB = {pool.script('translate', body)}")
    pool.configure(f"TICK_HOOK_UPDATE_JOB_INFO = {pool.script('update', 'true')}")
    router = start_router(pool)
    [original] = pool.submit(job("run", extra='+HookKeyword = "SITE"'))
    [watched] = pool.submit(job(extra='+HookKeyword = "TICK"'))
    copy = finished(pool, original)["RoutedToJobId"]
    wait_until(lambda: any(e["count"] > 1 for e in report(router, "history", watched)["events"]))
    router.stop()
    router.start()

    expected = ["translate hook failed", "translate hook ran", "routed", "completed"]
    assert happenings(router, original) == happenings(router, copy) == expected
    shown = text(router, "history", original.removesuffix(".0"))
    assert "attempt 1 of 3" in shown and "busy" in shown
    assert happenings(router, watched) == ["routed", "update hook ran", "adopted"]
    assert report(router, "history", watched)["events"][1]["count"] > 1
    assert router.cli("history", "999.0").returncode == 4
    assert router.cli("history", "one").returncode == 2
    files = list(state_folder(pool).glob("history.sqlite*"))
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


def test_an_id_that_is_used_again_starts_a_new_timeline(make_pool, start_router):
    pool = make_pool(ROUTES)
    router = start_router(pool)
    [earlier] = pool.submit(job("run", seconds=1))
    finished(pool, earlier)
    router.stop()
    pool.stop_schedd()
    for entry in (pool.dir / "spool").glob("*"):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    pool.start_schedd()
    router.start()

    [later] = pool.submit(job("nothing"))
    assert later == earlier
    assert report(router, "explain", later)["history"] == []
    pool.run("condor_qedit", later, "Want", '"wait"')
    copy_of(pool, later)
    pool.run("condor_rm", later)
    finished(pool, later)
    assert happenings(router, later) == ["routed", "removed"]


def test_a_damaged_file_does_not_stop_routing(make_pool, start_router):
    pool = make_pool(ROUTES)
    state_folder(pool).mkdir(parents=True)
    (state_folder(pool) / "history.sqlite").write_bytes(b"rubbish" * 1000)
    router = start_router(pool)
    [original] = pool.submit(job())
    copy = copy_of(pool, original)
    wait_until(lambda: f"job={original} copy={copy} route=wait routed" in router.log)
    assert happenings(router, original) == ["routed"]
    wait_until(lambda: "history.sqlite is damaged" in router.log)
