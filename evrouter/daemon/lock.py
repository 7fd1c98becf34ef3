"""`JOB_ROUTER_LOCK`, which keeps two routers of one name apart, the stock router included."""

import contextlib
import errno
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from evrouter.errors import EvrouterError
from evrouter.files import open_for_condor

_WAIT_FOR_CHILDREN = 10
_FLAGS = os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK


def take_lock(path: Path, name: str) -> None:
    """Hold the lock until the process ends. Call this before the spawner is forked."""
    try:
        with _errors_named(path):
            fd = _lock_as_stock_does(path)
    except (BlockingIOError, InterruptedError):
        raise EvrouterError(
            f"another job router called {name} is running: it holds {path}"
        ) from None
    # This kind of lock is inherited. The spawner holds it until its last worker is dead, so no
    # worker of a killed daemon can still submit once we have it.
    deadline = time.monotonic() + _WAIT_FOR_CHILDREN
    while True:
        try:
            return fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise EvrouterError(
                    f"a process of an earlier evrouter still holds {path}"
                ) from None
            time.sleep(0.02)


def is_locked(path: Path) -> bool:
    """It changes nothing. Raises EvrouterError if `take_lock` could not use the file."""
    with _errors_named(path):
        if not os.path.lexists(path):
            os.stat(path.parent)
            if not os.access(path.parent, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            return False
        with open(os.open(path, _FLAGS), "wb") as file:
            try:
                os.lockf(file.fileno(), os.F_TEST, 0)
            except (BlockingIOError, PermissionError):
                return True
    return False


@contextlib.contextmanager
def _errors_named(path: Path) -> Iterator[None]:
    try:
        yield
    except (BlockingIOError, InterruptedError):
        raise
    except OSError as error:
        raise EvrouterError(f"cannot lock {path} (JOB_ROUTER_LOCK): {error.strerror}") from None


def _lock_as_stock_does(path: Path) -> int:
    while True:
        fd = open_for_condor(path, _FLAGS, 0o600)
        fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The stock router deletes the file as it exits.
        if os.fstat(fd).st_nlink:
            return fd
        os.close(fd)
