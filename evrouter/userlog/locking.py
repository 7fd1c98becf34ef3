"""The locks that HTCondor's own writers and readers of a user log take, if a site asks for them."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from evrouter.config.user_logs import Locking

_RETRY_SECONDS = 0.005
# HTCondor hashes a path as C `char`s, which are signed on x86 only.
_CHAR = "b" if os.uname().machine == "x86_64" else "B"


def lock_file_of(log: bytes, folder: str) -> str:
    digest = 0
    for char in memoryview(os.path.realpath(log)).cast(_CHAR):  # type: ignore[call-overload]
        digest = (digest * 65599 + char) % 2**64
    digits = str(digest)
    while len(digits) < 5:
        digits += str(digest)
    return os.path.join(folder, digits[:2], digits[2:4], f"{digits[4:]}.lockc")


@contextmanager
def locked(log: bytes, descriptor: int, locking: Locking, deadline: float) -> Iterator[None]:
    """Hold the log's lock, or go on without it at `deadline`, a time of `time.monotonic`.

    Anyone can hold a lock for ever. An append is safe without it on a local disk, whereas a lost
    event leaves DAGMan waiting. A lock on the log itself lasts until `descriptor` is closed.
    """
    lock_file = lock_file_of(log, locking.folder) if locking.folder else None
    held = None
    while locking.enabled:
        try:
            if lock_file:
                held = _take_lock_file(lock_file)
            else:
                fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except (BlockingIOError, FileNotFoundError):
            if time.monotonic() >= deadline:
                break
            time.sleep(_RETRY_SECONDS)
        except OSError:
            if not lock_file:
                break
            # HTCondor too locks the log itself when it cannot have a lock file.
            lock_file = None
    try:
        yield
    finally:
        if lock_file and held is not None:
            _drop_lock_file(lock_file, held)


def _take_lock_file(path: str) -> int:
    """Raises `FileNotFoundError` if the last holder removed the file or its folder meanwhile."""
    _make_shared_folders(os.path.dirname(path))
    flags = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
    try:
        descriptor = os.open(path, flags | os.O_CREAT | os.O_EXCL)
        os.fchmod(descriptor, 0o666)
    except FileExistsError:
        descriptor = os.open(path, flags)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.fstat(descriptor).st_nlink:
            raise FileNotFoundError(path)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _drop_lock_file(path: str, descriptor: int) -> None:
    folder = os.path.dirname(path)
    with suppress(OSError):
        os.unlink(path)
        os.rmdir(folder)
        os.rmdir(os.path.dirname(folder))
    os.close(descriptor)


def _make_shared_folders(path: str) -> None:
    """Every user's jobs keep their lock files in the same folders."""
    if path and not os.path.isdir(path):
        _make_shared_folders(os.path.dirname(path))
        with suppress(FileExistsError):
            os.mkdir(path)
            os.chmod(path, 0o777)
