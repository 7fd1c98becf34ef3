"""Run as a child of condor_master, which takes evrouter for a daemon of HTCondor's own.

The master sends plain signals. It looks for a hang only in a child that has sent it a keep-alive,
and evrouter sends none.
"""

import contextlib
import logging
import os
import re
import signal
import time
from pathlib import Path

from evrouter.config.table import ConfigTable
from evrouter.config.values import SettingReader
from evrouter.errors import ConfigError
from evrouter.files import close_descriptors, open_for_condor
from evrouter.workers.spawner_loop import signal_at_parents_death

log = logging.getLogger(__name__)

# The master's security session, and what systemd has told the master.
_THE_MASTERS = (
    "CONDOR_INHERIT",
    "CONDOR_PRIVATE_INHERIT",
    "NOTIFY_SOCKET",
    "STATE_DIRECTORY",
    "WATCHDOG_USEC",
)
_LIMIT = re.compile(r"([0-9]+)\s*([a-z]*)", re.IGNORECASE)
_BYTES = {"": 1, "b": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def is_parent() -> bool:
    return os.environ.get("CONDOR_INHERIT", "").startswith(f"{os.getppid()} ")


def drop_inheritance() -> None:
    """The master hands down a command socket and a session. Call this before opening any file."""
    for name in _THE_MASTERS:
        os.environ.pop(name, None)
    close_descriptors()
    # Otherwise the next master's router would find the lock taken for ever.
    signal_at_parents_death(signal.SIGTERM)


class DaemonLog:
    """Makes `JOB_ROUTER_LOG` the standard error of this process. Raises ConfigError."""

    def __init__(self, config: ConfigTable) -> None:
        values = SettingReader(config)
        self._path = values.path("JOB_ROUTER_LOG") or Path(os.devnull)
        try:
            self._open()
        except OSError as error:
            raise ConfigError(f"cannot write {self._path} (JOB_ROUTER_LOG): {error}") from None
        self._most_bytes, self._most_seconds = _limits(values)
        self._old_files = values.integer("MAX_NUM_JOB_ROUTER_LOG", 1)

    def rotate_if_due(self) -> None:
        size, age = os.fstat(2).st_size, time.monotonic() - self._opened
        try:
            if 0 < self._most_bytes <= size or (size and 0 < self._most_seconds <= age):
                with contextlib.suppress(FileNotFoundError):
                    self._set_aside()
            if not self._path.exists():
                self._open()
        except OSError as error:
            log.warning("%s was not rotated: %s", self._path, error.strerror)

    def _set_aside(self) -> None:
        """Under the names that HTCondor gives."""
        if self._old_files <= 1:
            self._path.replace(f"{self._path}.old")
            return
        self._path.replace(f"{self._path}.{time.strftime('%Y%m%dT%H%M%S')}")
        old = sorted(self._path.parent.glob(f"{self._path.name}.????????T??????"))
        for path in old[: -self._old_files]:
            path.unlink()

    def _open(self) -> None:
        descriptor = open_for_condor(self._path, os.O_WRONLY | os.O_APPEND, 0o644)
        os.dup2(descriptor, 2)
        os.close(descriptor)
        self._opened = time.monotonic()


def _limits(values: SettingReader) -> tuple[int, int]:
    """In bytes and in seconds. Zero is no limit."""
    found = _LIMIT.fullmatch(values.text("MAX_JOB_ROUTER_LOG") or "0")
    if found is None:
        raise values.invalid("MAX_JOB_ROUTER_LOG", "a size such as 10 Mb, or a time such as 1 day")
    number, unit = int(found[1]), found[2]
    is_minutes = unit == "m" or unit.lower().startswith("min")
    letter = unit[:1].lower()
    if letter in _BYTES and not is_minutes:
        return number * _BYTES[letter], 0
    return 0, number * _SECONDS.get(letter, 0)
