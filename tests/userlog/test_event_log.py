"""`EVENT_LOG`, which evrouter shares with HTCondor's daemons."""

import os
import subprocess
import sys

import htcondor2
import pytest

from evrouter.classad.job import JobId
from evrouter.config.user_logs import EventLog, LogSettings, Options
from evrouter.userlog.event_log import append_to_event_log
from evrouter.userlog.events import Kind
from tests.harness import wait_until
from tests.support.events import entries_of
from tests.support.settings import settings

JOB = JobId(900, 1)


def append(log, kind=Kind.TERMINATE, once=False):
    entries = entries_of(kind, JOB, {"ExitCode": "0"}, LogSettings(event_log=log), once)
    assert append_to_event_log(entries, log) == [None]


def read(path):
    with htcondor2.JobEventLog(str(path)) as reader:
        return [(event.type, event.cluster) for event in reader.events(0)]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", Options.ISO_DATE),
        ("utc,Sub_Second", Options.ISO_DATE | Options.UTC | Options.SUB_SECOND),
        ("UTC LEGACY", Options(0)),
        ("LEGACY !LEGACY", Options.ISO_DATE),
        ("!ISO_DATE UTC JSON unknown", Options.UTC),
    ],
)
def test_format_options(words, expected):
    assert settings(DEFAULT_USERLOG_FORMAT_OPTIONS=words).logs.options == expected


@pytest.mark.parametrize(("rotations", "suffix"), [(1, ".old"), (5, ".1")])
def test_an_event_from_before_a_crash_is_found_after_a_rotation(tmp_path, rotations, suffix):
    log = EventLog(tmp_path / "log", tmp_path / "lock", rotations, attributes=("ExitCode",))
    append(log)
    append(log, once=True)
    assert read(log.path) == [(8, -1), (5, 900), (28, 900)]
    log.path.rename(f"{log.path}{suffix}")
    append(log, once=True)
    append(log, Kind.HOLD, once=True)
    assert read(log.path) == [(8, -1), (12, 900), (28, 900)]


def test_a_rotation_that_is_under_way_is_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr("evrouter.userlog.event_log.LOCK_PATIENCE_SECONDS", 60)
    log = EventLog(tmp_path / "log", tmp_path / "lock")
    rotate = """
import fcntl, time
fcntl.lockf(lock := open("lock", "w"), fcntl.LOCK_EX)
print(flush=True)
time.sleep(0.3)
with open("log", "a") as log:
    log.write("their header\\n")
"""
    command = [sys.executable, "-c", rotate]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as daemon:
        daemon.stdout.readline()
        append(log)
    assert log.path.read_text().startswith("their header\n005 ")


@pytest.mark.parametrize("words", ["LEGACY", "ISO_DATE UTC SUB_SECOND", "XML", "JSON"])
def test_the_schedd_rotates_a_log_that_evrouter_began(make_pool, words):
    config = {
        "EVENT_LOG_FORMAT_OPTIONS": words,
        "EVENT_LOG_MAX_SIZE": "500",
        "EVENT_LOG_MAX_ROTATIONS": "1",
        "EVENT_LOG_JOB_AD_INFORMATION_ATTRS": "ExitCode",
    }
    pool = make_pool("\n".join(f"{name} = {value}" for name, value in config.items()))
    path, rotated = pool.dir / "log/EventLog", pool.dir / "log/EventLog.old"
    append(settings(EVENT_LOG=str(path), **config).logs.event_log)
    os.chown(path, (pool.dir / "log").stat().st_uid, -1)
    pool.submit("executable = /bin/true")
    wait_until(rotated.exists)
    assert read(rotated)[:3] == [(8, -1), (5, 900), (28, 900)]
