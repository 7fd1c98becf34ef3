"""Keep decisions on disk, from one thread. Whatever happens to the file, routing never waits."""

import asyncio
import logging
import sqlite3
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar

from evrouter.errors import EvrouterError
from evrouter.state.history_file import (
    HistoryEntry,
    HistoryFile,
    NewerSchemaError,
    is_damage,
    set_aside,
)

Result = TypeVar("Result")
Lookup = Callable[[HistoryFile], list[HistoryEntry]]
log = logging.getLogger(__name__)

FILE_NAME = "history.sqlite"
MAX_BACKLOG = 100_000
_BATCH = 1000
_GATHER_SECONDS = 0.1


class HistoryError(EvrouterError):
    """The file cannot be used just now."""


class History:
    def __init__(self, path: Path, max_bytes: Callable[[], int]) -> None:
        self._path, self._max_bytes = path, max_bytes
        self.problem: str | None = None
        self._file: HistoryFile | None = None
        self._backlog: deque[HistoryEntry] = deque()
        self._lookups: deque[tuple[Lookup, Future[list[HistoryEntry]]]] = deque()
        self._has_work, self._hurry = threading.Event(), threading.Event()
        self._closing = False
        # A daemon thread, so that a disk that hangs cannot keep the process from ending.
        self._thread = threading.Thread(target=self._run, name="history", daemon=True)
        self._thread.start()

    def add(self, entry: HistoryEntry) -> None:
        if len(self._backlog) >= MAX_BACKLOG:
            self._report("the disk is too slow")
            return
        self._backlog.append(entry)
        if not self._has_work.is_set():
            self._has_work.set()

    async def look_up(self, lookup: Lookup) -> list[HistoryEntry]:
        """It sees every entry that was added before. Raises HistoryError."""
        future: Future[list[HistoryEntry]] = Future()
        self._lookups.append((lookup, future))
        self._wake()
        return await asyncio.wrap_future(future)

    def close(self) -> None:
        self._closing = True
        self._wake()
        self._thread.join(5)

    def _wake(self) -> None:
        self._hurry.set()
        self._has_work.set()

    def _run(self) -> None:
        self._write([])  # so that a file that cannot be used is reported at the start
        closing = False
        while not closing:
            self._has_work.wait()
            self._hurry.wait(_GATHER_SECONDS)
            self._has_work.clear()
            self._hurry.clear()
            closing, lookups = self._closing, len(self._lookups)
            for left in range(len(self._backlog), 0, -_BATCH):
                self._write([self._backlog.popleft() for _ in range(min(left, _BATCH))])
            for _ in range(lookups):
                self._answer(*self._lookups.popleft())
        self._close_file()

    def _write(self, entries: list[HistoryEntry]) -> None:
        try:
            self._use_file(lambda file: file.append(entries, self._max_bytes()))
        except HistoryError as error:
            self._report(str(error))
        else:
            if not self._backlog:
                self.problem = None

    def _answer(self, lookup: Lookup, future: Future[list[HistoryEntry]]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(self._use_file(lookup))
            except HistoryError as error:
                future.set_exception(HistoryError(f"{FILE_NAME} cannot be read: {error}"))

    def _use_file(self, action: Callable[[HistoryFile], Result]) -> Result:
        try:
            try:
                return action(self._open_file())
            except sqlite3.Error as error:
                if not is_damage(error):
                    raise
                self._close_file()
                set_aside(self._path)
                log.warning("%s is damaged (%s), and a new one is begun", FILE_NAME, error)
                return action(self._open_file())
        except (OSError, ValueError, sqlite3.Error, NewerSchemaError) as error:
            raise HistoryError(getattr(error, "strerror", None) or str(error)) from None

    def _open_file(self) -> HistoryFile:
        if not self._path.exists():
            self._close_file()  # it is safe to delete
        if self._file is None:
            self._file = HistoryFile(self._path)
        return self._file

    def _close_file(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()

    def _report(self, why: str) -> None:
        problem = f"decisions are not being kept in {FILE_NAME}: {why}"
        if self.problem is None:
            log.warning("%s; routing goes on", problem)
        self.problem = problem
