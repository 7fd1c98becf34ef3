"""The event log alone is enough, in any format and whatever happens to the file."""

import os
import time
from pathlib import Path

import pytest

from tests.harness import wait_until
from tests.support.routing import NO_QUEUE_LOG, ROUTES, copy_of, events, every_copy, finished, job

EVENTS_ONLY = ROUTES + NO_QUEUE_LOG + "EVROUTER_RESYNC_INTERVAL = 3600\n"


@pytest.mark.parametrize(
    "options",
    [pytest.param("", marks=pytest.mark.main_path), "ISO_DATE UTC SUB_SECOND", "JSON", "XML"],
)
def test_events_alone_drive_a_job_from_submit_to_completion(make_pool, start_router, options):
    pool = make_pool(EVENTS_ONLY + f"EVENT_LOG_FORMAT_OPTIONS = {options}")
    router = start_router(pool)
    [original] = pool.submit(job("run", 1))
    assert finished(pool, original)["ExitCode"] == 0
    assert events(pool.home() / "job.log", original) == [0, 1, 5]
    assert router.metric("evrouter_log_usable", log="queue") == 0
    assert router.metric("evrouter_events_read_total") >= 4


def test_jobs_are_routed_through_any_mishap_of_the_log(make_pool, start_router):
    pool = make_pool(EVENTS_ONLY)
    log = pool.dir / "log/EventLog"
    assert not log.exists()
    router = start_router(pool)

    def append(data):
        with log.open("ab") as file:
            file.write(data)

    mishaps = [
        lambda: None,
        lambda: log.rename(f"{log}.old"),
        lambda: os.truncate(log, 0),
        log.unlink,
        lambda: append(b"012 (001.000.000) 01/02 09:18:40 Job was held.\n\t\xff\xfe\n...\n"),
        lambda: append(b"005 (00"),
    ]
    for mishap in mishaps:
        mishap()
        [original] = pool.submit(job("run"))
        assert finished(pool, original)["ExitCode"] == 0
        assert events(pool.home() / "job.log", original) == [0, 1, 5]
    assert len(every_copy(pool)) == len(mishaps)
    assert router.metric("evrouter_log_gaps_total", log="event") == 2


@pytest.mark.parametrize("queue_log", ["", NO_QUEUE_LOG], ids=["log", "queries"])
def test_a_missing_event_changes_nothing_in_the_end(make_pool, start_router, queue_log):
    pool = make_pool(ROUTES + queue_log + "JOB_ROUTER_POLLING_PERIOD = 1")
    real, shown = pool.dir / "log/EventLog", pool.dir / "events-with-gaps"
    shown.touch()
    start_router(pool, env={"_CONDOR_EVROUTER_SCHEDD1_EVENT_LOG": str(shown)})
    originals, passed_on = pool.submit(job("run", 1), count=6), 0

    def all_done():
        nonlocal passed_on
        whole = real.read_text().split("...\n")[:-1]
        with shown.open("a") as file:
            file.writelines(f"{whole[n]}...\n" for n in range(passed_on, len(whole)) if n % 3)
        passed_on = len(whole)
        return not pool.jobs()

    wait_until(all_done, 60)
    assert every_copy(pool) == originals
    assert {tuple(events(pool.home() / "job.log", each)) for each in originals} == {(0, 1, 5)}


def test_real_rotation_loses_no_job(make_pool, start_router):
    rotate = "EVENT_LOG_MAX_SIZE = 3000\nEVENT_LOG_JOB_AD_INFORMATION_ATTRS = Owner\n"
    pool = make_pool(EVENTS_ONLY + rotate)
    router = start_router(pool)
    for _ in range(4):
        pool.submit(job("run"), count=10)
    wait_until(lambda: router.metric("evrouter_jobs_finished_total", outcome="completed") == 40, 90)
    assert (pool.dir / "log/EventLog.old").exists()


def test_the_queue_log_alone_is_enough_too(make_pool, start_router):
    pool = make_pool(ROUTES + "EVENT_LOG =\nEVROUTER_RESYNC_INTERVAL = 3600")
    router = start_router(pool)
    [original] = pool.submit(job("run"))
    assert finished(pool, original)["ExitCode"] == 0
    assert "EVENT_LOG is not set" in router.log


def test_at_rest_nothing_is_polled(make_pool, start_router):
    pool = make_pool(ROUTES + "JOB_ROUTER_POLLING_PERIOD = 0.1")
    router = start_router(pool)
    pool.submit(job("nothing"))
    copy_of(pool, pool.submit(job())[0])
    wait_until(lambda: router.metric("evrouter_workqueue_in_progress") == 0)
    wait_until(
        lambda: router.metric("evrouter_schedd_call_duration_seconds_count", call="advertise")
    )

    def activity():
        reads = Path(f"/proc/{router.pid}/io").read_text().split("syscr: ")[1].split()[0]
        # From one scrape, as the collector is updated every two seconds.
        return int(reads), sum(
            sample.value
            for sample in router.samples()
            if sample.name == "evrouter_schedd_call_duration_seconds_count"
            and sample.labels["call"] != "advertise"
        )

    reads_before, calls_before = activity()
    time.sleep(3)
    reads_after, calls_after = activity()
    assert calls_after == calls_before
    assert reads_after - reads_before < 60  # those of the scrapes; polling would add 60 more
