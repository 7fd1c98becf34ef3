"""Appends events to `EVENT_LOG`, beside HTCondor's daemons. They rotate it at their next event.

This blocks, and runs in a worker that has become HTCondor's account: import nothing late.
"""

import os
import time
from contextlib import suppress

import msgspec

from evrouter.config.user_logs import EventLog, Locking
from evrouter.userlog.append import LOCK_PATIENCE_SECONDS, LogError, append_all, new_text
from evrouter.userlog.entries import Entry
from evrouter.userlog.layout import NO_JOB, Event, render
from evrouter.userlog.locking import locked
from evrouter.userlog.written import Written

_GENERIC_EVENT = 8
_HEADER_WIDTH = 256
# Every event of every job is in this file, and each batch after a crash reads this much of it.
_MAX_SCANNED = 32 << 20


def append_to_event_log(entries: list[Entry], log: EventLog) -> list[LogError | None]:
    """With one write. Returns each entry's error."""
    written = Written(entry.job for entry in entries if entry.once)
    if any(entry.once for entry in entries):
        _scan(log, written)
    with suppress(OSError):  # the append will name the cause
        _start_if_empty(log)
    text = new_text(entries, written)
    batch = msgspec.structs.replace(entries[0], path=bytes(log.path), text=text, once=False)
    return append_all([batch], log.locking) * len(entries)


def _scan(log: EventLog, written: Written) -> None:
    """Not under the log's lock, for which the schedd would wait."""
    rotated = f"{log.path}.old" if log.max_rotations == 1 else f"{log.path}.1"
    for path, most in ((rotated, _MAX_SCANNED - _size(log)), (log.path, _MAX_SCANNED)):
        with suppress(OSError), open(path, "rb") as file:
            written.scan(file.fileno(), most)


def _size(log: EventLog) -> int:
    try:
        return os.stat(log.path).st_size
    except OSError:
        return 0


def _start_if_empty(log: EventLog) -> None:
    """A rotation overwrites the start of the file, so that must be a header."""
    if _size(log):
        return
    deadline = time.monotonic() + LOCK_PATIENCE_SECONDS
    # A daemon that is rotating the log holds this lock until the new file has its header.
    with (
        open(log.rotation_lock, "ab") as lock,
        locked(bytes(log.rotation_lock), lock.fileno(), Locking(enabled=True), deadline),
        open(log.path, "ab") as file,
    ):
        if not file.tell():
            file.write(_header(log, time.time()))


def _header(log: EventLog, now: float) -> bytes:
    text = (
        f"Global JobLog: ctime={int(now)} id={os.getuid()}.{os.getpid()}.{now:.6f} sequence=1"
        f" size=0 events=0 offset=0 event_off=0 max_rotation={log.max_rotations} creator_name=<>"
    ).ljust(_HEADER_WIDTH)
    event = Event(_GENERIC_EVENT, "GenericEvent", [text], {"Info": text})
    return render(event, NO_JOB, now, log.options)
