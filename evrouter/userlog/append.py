"""Appends events to user logs.

This blocks, and the user chooses the paths, so it runs only in a worker that has become the job's
owner. Such a worker may be unable to read Python's own files: import nothing late.
"""

import errno
import os
import stat
import time
from collections import defaultdict

import msgspec

from evrouter.classad.ad import one_line
from evrouter.config.user_logs import Locking
from evrouter.userlog.entries import Entry
from evrouter.userlog.locking import locked
from evrouter.userlog.written import Written

# How long one batch waits for locks, in all.
LOCK_PATIENCE_SECONDS = 2.0

# Without O_NONBLOCK, opening a FIFO, a serial line or a leased file would wait.
_FLAGS = os.O_APPEND | os.O_CREAT | os.O_NONBLOCK | os.O_NOCTTY
_MODE = 0o664
_NULL_DEVICE = os.stat(os.devnull).st_rdev


class LogError(msgspec.Struct, frozen=True):
    errno: int | None
    message: str

    @property
    def may_pass(self) -> bool:
        """Whether it is of the disk, and not of the path."""
        return self.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE)


def append_all(entries: list[Entry], locking: Locking) -> list[LogError | None]:
    """Write the entries in order, with one write for each file. Returns each one's error."""
    by_path: defaultdict[bytes, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_path[entry.path].append(entry)
    deadline = time.monotonic() + LOCK_PATIENCE_SECONDS
    errors: dict[bytes, LogError] = {}
    for path, group in by_path.items():
        try:
            _append(path, group, locking, deadline)
        except OSError as error:
            message = f"cannot write to {path.decode(errors='replace')!r}: {error.strerror}"
            errors[path] = LogError(error.errno, one_line(message))
    return [errors.get(entry.path) for entry in entries]


def _append(path: bytes, entries: list[Entry], locking: Locking, deadline: float) -> None:
    if not os.path.isabs(path) or b"\0" in path:
        raise OSError(errno.EINVAL, "Not an absolute path")
    doubtful_jobs = {entry.job for entry in entries if entry.once}
    descriptor, readable = _open(path, to_read=bool(doubtful_jobs))
    try:
        status = os.fstat(descriptor)
        if stat.S_ISCHR(status.st_mode) and status.st_rdev == _NULL_DEVICE:
            return
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "Not a regular file")
        with locked(path, descriptor, locking, deadline):
            written = Written(doubtful_jobs)
            if readable:
                written.scan(descriptor)
            text = new_text(entries, written)
            if text and (count := os.write(descriptor, text)) < len(text):
                _take_back(descriptor, count)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if any(entry.sync for entry in entries):
            os.fdatasync(descriptor)
    finally:
        os.close(descriptor)


def _take_back(descriptor: int, count: int) -> None:
    """Half an event would spoil the next one too."""
    end = os.lseek(descriptor, 0, os.SEEK_CUR)
    if os.fstat(descriptor).st_size == end:
        os.ftruncate(descriptor, end - count)


def _open(path: bytes, to_read: bool) -> tuple[int, bool]:
    """Returns the descriptor, and whether it is open for reading too."""
    flags = _FLAGS | (os.O_RDWR if to_read else os.O_WRONLY)
    try:
        return os.open(path, flags, _MODE), to_read
    except FileNotFoundError:
        # HTCondor also creates the folders of a log.
        os.makedirs(os.path.dirname(path), 0o755, exist_ok=True)
        return os.open(path, flags, _MODE), to_read
    except PermissionError:
        if not to_read:
            raise
        # In a log that cannot be read, a repeated event is better than none.
        return _open(path, to_read=False)


def new_text(entries: list[Entry], written: Written) -> bytes:
    texts = []
    for entry in entries:
        if not (entry.once and written.has(entry.job, entry.kind)):
            texts.append(entry.text)
            written.note(entry.job, entry.kind)
    return b"".join(texts)
