"""Appending: awkward files, and events that may be there already."""

import errno
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from evrouter.classad.job import JobId
from evrouter.config.user_logs import Locking
from evrouter.userlog import written
from evrouter.userlog.append import LogError, append_all
from evrouter.userlog.entries import Entry
from evrouter.userlog.events import Kind
from tests.support.events import Format, text_of

JOB = JobId(12, 0)
SUBMIT, IMAGE_SIZE, RELEASE = 0, 6, 13


def entry(path: Path | str, kind: Kind = Kind.TERMINATE, once: bool = False) -> Entry:
    text = text_of(kind, JOB)
    return Entry(os.fsencode(path), text, JOB, kind, sync=True, once=once)


def earlier_event(number: int, log_format: Format, job: JobId = JOB) -> bytes:
    text = text_of(Kind.HOLD, job, log_format)
    for layout in (b"%03d (", b'Number"><i>%d', b'Number": %d'):
        text = text.replace(layout % Kind.HOLD, layout % number)
    return text


def test_each_entry_has_its_own_result(tmp_path: Path) -> None:
    log = tmp_path / "new/folder/caf\udce9.log"
    batch = [entry(log, Kind.EXECUTE), entry(tmp_path), entry(log)]
    assert append_all(batch, Locking()) == [
        None,
        LogError(errno.EISDIR, f"cannot write to '{tmp_path}': Is a directory"),
        None,
    ]
    assert log.read_bytes() == batch[0].text + batch[2].text


@pytest.mark.parametrize("once", [False, True])
def test_only_regular_files_and_the_null_device_are_logs(tmp_path: Path, once: bool) -> None:
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "null").symlink_to(os.devnull)
    paths = [tmp_path / "null", tmp_path / "fifo", "/dev/zero", "relative", f"{tmp_path}/a\0b"]
    errors = append_all([entry(path, once=once) for path in paths], Locking())
    assert [error is None for error in errors] == [True, False, False, False, False]


@pytest.mark.parametrize("log_format", Format, ids=lambda value: value.name)
@pytest.mark.parametrize(
    ("earlier", "kind", "is_written"),
    [
        ([SUBMIT, Kind.EXECUTE], Kind.TERMINATE, True),
        ([SUBMIT, Kind.TERMINATE], Kind.TERMINATE, False),
        ([SUBMIT, Kind.TERMINATE, Kind.HOLD], Kind.ABORT, False),
        ([SUBMIT, Kind.ABORT], Kind.TERMINATE, False),
        ([SUBMIT, Kind.TERMINATE, SUBMIT], Kind.TERMINATE, True),
        ([SUBMIT, Kind.EXECUTE, IMAGE_SIZE], Kind.EXECUTE, False),
        ([SUBMIT, Kind.EXECUTE, SUBMIT], Kind.EXECUTE, True),
        ([SUBMIT, Kind.EXECUTE, Kind.EVICT], Kind.EXECUTE, True),
        ([SUBMIT, Kind.HOLD], Kind.HOLD, False),
        ([SUBMIT, Kind.HOLD, RELEASE], Kind.HOLD, True),
    ],
)
def test_once(
    tmp_path: Path,
    monkeypatch: pytest.MonkeyPatch,
    log_format: Format,
    earlier: list[int],
    kind: Kind,
    is_written: bool,
) -> None:
    monkeypatch.setattr(written, "_CHUNK", 7)
    log = tmp_path / "log"
    before = b"".join(earlier_event(number, log_format) for number in earlier)
    before += earlier_event(kind, log_format, JobId(12, 1))
    log.write_bytes(before)
    doubtful = entry(log, kind, once=True)
    assert append_all([doubtful, doubtful], Locking()) == [None, None]
    assert log.read_bytes() == before + (doubtful.text if is_written else b"")


def test_a_certain_event_is_always_written(tmp_path: Path) -> None:
    hold = entry(tmp_path / "log", Kind.HOLD)
    append_all([hold, hold], Locking())
    assert (tmp_path / "log").read_bytes() == hold.text * 2


def test_a_huge_line_is_scanned_in_little_memory(tmp_path: Path) -> None:
    doubtful = entry(tmp_path / "log", once=True)
    with (tmp_path / "log").open("wb") as file:
        file.seek(64 << 20)
        size = file.write(b"\n" + doubtful.text) + (64 << 20)
    tracemalloc.start()
    try:
        append_all([doubtful], Locking())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 << 20
    assert (tmp_path / "log").stat().st_size == size


def test_nothing_is_imported_late(tmp_path: Path) -> None:
    program = """
import os, sys
from evrouter.classad.job import JobId
from evrouter.config.user_logs import Locking
from evrouter.userlog.append import append_all
from evrouter.userlog.entries import Entry
from evrouter.userlog.events import Kind
sys.meta_path.clear()
paths = [b"/", os.fsencode(sys.argv[1]) + b"/new/\\xe9"]
batch = [Entry(path, b"x\\n", JobId(1, 0), Kind.HOLD, True, True) for path in paths]
print([error is None for error in append_all(batch, Locking(True, sys.argv[1]))])
"""
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True)
    assert output == "[False, True]\n"
