"""With `ENABLE_USERLOG_LOCKING`, evrouter and HTCondor take the same lock."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from evrouter.classad.job import JobId
from evrouter.config.user_logs import Locking
from evrouter.errors import ConfigError
from evrouter.userlog import append
from evrouter.userlog.append import append_all
from evrouter.userlog.entries import Entry
from evrouter.userlog.events import Kind
from evrouter.userlog.locking import lock_file_of
from tests.harness import wait_until
from tests.support.factories import MakePool
from tests.support.settings import settings

ON = {"ENABLE_USERLOG_LOCKING": "True"}


@contextmanager
def lock_holder(path: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Another process, which holds the lock until its input is closed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    program = (
        "import fcntl, sys; file = open(sys.argv[1], 'a'); fcntl.lockf(file, fcntl.LOCK_EX);"
        "print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", program, str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout and holder.stdout.readline()
        yield holder


def append_line(log: Path, locking: Locking):
    return append_all([Entry(bytes(log), b"line\n", JobId(1, 0), Kind.HOLD)], locking)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"LOCAL_DISK_LOCK_DIR": "/locks"}, Locking()),
        ({"ENABLE_USERLOG_LOCKING": "(1 > 2)"}, Locking()),
        (ON, Locking(True, "/tmp/condorLocks")),
        (ON | {"TMP_DIR": "/scratch"}, Locking(True, "/scratch/condorLocks")),
        (ON | {"LOCAL_DISK_LOCK_DIR": "/locks"}, Locking(True, "/locks")),
        (ON | {"CREATE_LOCKS_ON_LOCAL_DISK": "false"}, Locking(True, None)),
    ],
)
def test_settings(config: dict[str, str], expected: Locking) -> None:
    assert settings(**config).logs.locking == expected


def test_a_bad_setting_is_named() -> None:
    with pytest.raises(ConfigError, match="ENABLE_USERLOG_LOCKING"):
        settings(ENABLE_USERLOG_LOCKING="perhaps")


@pytest.mark.parametrize("on_local_disk", [False, True])
def test_the_write_waits_for_the_lock(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, on_local_disk: bool
) -> None:
    log, locks = tmp_path / "log", tmp_path / "locks"
    lock = Path(lock_file_of(bytes(log), str(locks))) if on_local_disk else log
    seen_while_waiting = []
    with lock_holder(lock) as holder:

        def release(_seconds: float) -> None:
            seen_while_waiting.append(log.read_bytes())
            holder.communicate()

        monkeypatch.setattr(time, "sleep", release)
        assert append_line(log, Locking(True, str(locks) if on_local_disk else None)) == [None]
    assert (seen_while_waiting, log.read_bytes()) == ([b""], b"line\n")
    assert list(locks.glob("*")) == []


def test_a_lock_that_is_never_released_loses_no_event(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(append, "LOCK_PATIENCE_SECONDS", 0.02)
    with lock_holder(tmp_path / "log"):
        assert append_line(tmp_path / "log", Locking(enabled=True)) == [None]
    assert (tmp_path / "log").read_bytes() == b"line\n"


def test_an_unusable_lock_folder_loses_no_event(tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    assert append_line(tmp_path / "log", Locking(True, f"{tmp_path}/file/locks")) == [None]
    assert (tmp_path / "log").read_bytes() == b"line\n"


@pytest.mark.main_path
def test_the_schedd_uses_the_same_lock_file(make_pool: MakePool) -> None:
    pool = make_pool("ENABLE_USERLOG_LOCKING = true\nLOCAL_DISK_LOCK_DIR = $(LOCAL_DIR)/locks")
    log = pool.home() / "Zürich.log"
    lock = Path(lock_file_of(bytes(log), f"{pool.dir}/locks"))
    lock.parent.mkdir(parents=True)
    for folder in lock.parents[:3]:
        folder.chmod(0o777)
    with lock.open("w") as file:
        lock.chmod(0o666)
        pool.submit(f"executable = /bin/true\nlog = {log}")
        # HTCondor removes a lock file when it has used it.
        wait_until(lambda: os.fstat(file.fileno()).st_nlink == 0)
    assert log.read_text().startswith("000 ")
