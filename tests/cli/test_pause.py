"""`pause` and `resume`, and the state folder that they rely on."""

import json
import shutil
import stat
import sys
from pathlib import Path

import pytest

from tests.harness import wait_until
from tests.support.commands import explained, report, state_folder, text
from tests.support.routing import ROUTES, copy_of, finished, job, route, wait_for

EVROUTER = Path(sys.executable).with_name("evrouter")


@pytest.mark.main_path
def test_a_pause_stops_only_new_jobs_and_survives_a_crash(make_pool, start_router):
    pool = make_pool(ROUTES + route("spare", requirements='Want == "wait"'))
    router = start_router(pool)
    gate = pool.dir / "gate"
    script = pool.script("gated", f"until [ -e {gate} ]; do sleep 0.1; done")
    [running] = pool.submit(job("run", extra=f"executable = {script}"))
    wait_for(pool, running, JobStatus=2)

    assert text(router, "pause", "RUN") == "Route run is paused.\n"
    assert not report(router, "pause", "run")["changed"]
    [waiting] = pool.submit(job("run"))
    gate.touch()
    assert finished(pool, running)["ExitCode"] == 0
    assert json.loads((state_folder(pool) / "pauses.json").read_text())["version"] == 1

    router.kill()
    router.start()
    explained(router, waiting, "paused")
    assert router.metric("evrouter_route_paused", route="run") == 1
    assert router.metric("evrouter_jobs_routed_total") == 0
    assert "paused by" in text(router, "status")

    text(router, "pause", "wait")
    [diverted] = pool.submit(job())
    assert pool.job(copy_of(pool, diverted))["RouteName"] == "spare"

    typo = router.cli("resume", "runn")
    assert typo.returncode == 4 and "did you mean run?" in typo.stderr
    assert text(router, "resume", "run") == "Route run is resumed.\n"
    assert finished(pool, waiting)["ExitCode"] == 0
    router.stop()
    router.start()
    assert [r["name"] for r in report(router, "status")["routes"] if r["paused"]] == ["wait"]


def test_pauses_that_cannot_be_read_or_saved_are_reported(make_pool, start_router):
    pool = make_pool(ROUTES)
    file = state_folder(pool) / "pauses.json"
    file.parent.mkdir(parents=True)
    file.write_text("{ torn")
    router = start_router(pool)
    assert "pauses.json cannot be read" in report(router, "status")["problems"][0]
    explained(router, waiting := pool.submit(job())[0], "paused")
    text(router, "resume", "--all")
    copy_of(pool, waiting)

    file.unlink()
    file.mkdir()
    unsaved = router.cli("pause", "wait")
    assert unsaved.returncode == 1 and "only until a restart" in unsaved.stderr
    assert router.metric("evrouter_route_paused", route="wait") == 1

    router.stop()
    file.rmdir()
    file.write_text(newer := '{"version": 2, "routes": []}')
    router.start()
    assert "newer release" in router.cli("pause", "wait").stderr
    assert file.read_text() == newer


def test_commands_find_a_long_folder_that_only_systemd_named(make_pool, start_router):
    pool = make_pool(ROUTES)
    folder = pool.dir / ("deep" * 30) / "state"
    router = start_router(pool, env={"STATE_DIRECTORY": str(folder)})
    del router.env["STATE_DIRECTORY"]
    assert report(router, "pause", "wait")["not_saved"] is None
    assert stat.S_IMODE(folder.stat().st_mode) == 0o755
    assert (folder / "pauses.json").exists() and not state_folder(pool).exists()


def test_routing_goes_on_without_a_state_folder(make_pool, start_router):
    pool = make_pool(ROUTES + "EVROUTER_STATE_DIR = $(LOCAL_DIR)/condor_config/state\n")
    router = start_router(pool)
    assert copy_of(pool, pool.submit(job())[0])
    wait_until(lambda: "EVROUTER_STATE_DIR" in router.log)
    assert "state folder" in router.get("/healthz").text
    assert router.cli("status").returncode == 3


def test_the_settings_of_a_local_name_lead_to_its_router(make_pool, start_router):
    pool = make_pool(ROUTES + "second.JOB_ROUTER_NAME = second\n")
    router = start_router(
        pool, program=pool.script("second", f'exec {EVROUTER} --local-name second "$@"')
    )
    assert report(router, "status")["name"] == "second"
    assert pool.run(EVROUTER, "status", check=False).returncode == 3


@pytest.mark.parametrize("systemd_first", [True, False])
def test_a_pause_holds_whatever_starts_the_daemon(make_pool, start_router, systemd_first):
    pool = make_pool(ROUTES)
    (of_systemd := pool.dir / "of-systemd").mkdir()
    first, second = [{"STATE_DIRECTORY": str(of_systemd)}, {}][:: 1 if systemd_first else -1]
    router = start_router(pool, env=first)
    text(router, "pause", "wait")
    [waiting] = pool.submit(job())
    router.stop()

    router = start_router(pool, env=second)
    explained(router, waiting, "paused")
    text(router, "pause", "run")
    [later] = pool.submit(job("run"))
    for env in (second, first):
        router.stop()
        [link] = pool.dir.rglob("*Lock.state")
        link.unlink()  # as a reboot does
        router = start_router(pool, env=env)
        explained(router, waiting, "paused")
        explained(router, later, "paused")


def test_a_state_folder_that_was_deleted_is_not_gone_back_to(make_pool, start_router):
    pool = make_pool(ROUTES)
    of_systemd = {"STATE_DIRECTORY": str(pool.dir / "of-systemd")}
    for env in ({}, of_systemd):
        start_router(pool, env=env).stop()
    shutil.rmtree(state_folder(pool))
    router = start_router(pool, env=of_systemd)
    text(router, "pause", "wait")
    [waiting] = pool.submit(job())
    for env in ({}, of_systemd):
        router.stop()
        explained(router := start_router(pool, env=env), waiting, "paused")
