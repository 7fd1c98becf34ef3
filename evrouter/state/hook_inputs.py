"""The inputs of hooks that are yet to run, or that may be run again, in SQLite.

A cleanup that is owed is on disk before its translate hook starts, so that no crash loses it.
"""

import asyncio
import contextlib
import logging
import os
import sqlite3
import zlib
from collections.abc import Awaitable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from evrouter.classad.job import JobId
from evrouter.concurrency import Batcher, in_own_thread
from evrouter.config.hooks import HookType
from evrouter.errors import EvrouterError
from evrouter.state.history_file import NewerSchemaError

log = logging.getLogger(__name__)

FILE_NAME = "hooks.sqlite"
_VERSION = 1
_SCHEMA = f"""
PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -512;
PRAGMA journal_size_limit = 4194304;
CREATE TABLE IF NOT EXISTS owed (
    job TEXT PRIMARY KEY, keyword TEXT, route TEXT, account TEXT, routing_id TEXT, input BLOB
);
CREATE TABLE IF NOT EXISTS failed (
    job TEXT, hook TEXT, owner TEXT, account TEXT, routing_id TEXT, input BLOB,
    UNIQUE (job, hook)
);
CREATE INDEX IF NOT EXISTS failed_by_owner ON failed (owner);
PRAGMA user_version = {_VERSION};
"""
_MOST_FAILED, _MOST_OF_AN_OWNER, _LARGEST_FAILED = 1000, 100, 256 << 10
_PRUNE = "DELETE FROM failed WHERE rowid IN (SELECT rowid FROM failed {} LIMIT -1 OFFSET ?)"
# A statement, and its values. Bytes are stored compressed.
_Statement = tuple[str, tuple[object, ...]]


class Owed(NamedTuple):
    """A cleanup."""

    keyword: str
    route: str
    account: str
    routing_id: str


class FailedAttempt(NamedTuple):
    owner: str
    account: str
    routing_id: str
    input: bytes


class HookInputs:
    """Without a usable file, what is owed is kept for as long as the process lives."""

    def __init__(self, path: Path | None) -> None:
        self.owed: dict[JobId, Owed] = {}
        self.problem: str | None = None
        self._unsaved: dict[JobId, bytes] = {}
        self._statements: Batcher[_Statement, list[Any]] = Batcher(self._execute)
        self._db: sqlite3.Connection | None = None
        try:
            if path:
                self._open(path)
        except (OSError, sqlite3.Error, NewerSchemaError) as error:
            self._report(error)

    async def owe(self, job: JobId, owed: Owed, hook_input: bytes) -> None:
        self.owed[job], self._unsaved[job] = owed, hook_input
        with contextlib.suppress(sqlite3.Error):
            await self._run(
                "REPLACE INTO owed VALUES (?, ?, ?, ?, ?, ?)", str(job), *owed, hook_input
            )
            self._unsaved.pop(job, None)

    async def input_owed(self, job: JobId) -> bytes:
        """Raises EvrouterError."""
        try:
            return self._unsaved.get(job) or zlib.decompress(
                (await self._run("SELECT input FROM owed WHERE job = ?", str(job)))[0][0]
            )
        except (sqlite3.Error, zlib.error, IndexError) as error:
            raise EvrouterError(f"the cleanup hook's input cannot be read: {error}") from None

    async def settle(self, job: JobId) -> None:
        with contextlib.suppress(sqlite3.Error):
            await self._run("DELETE FROM owed WHERE job = ?", str(job))
        self.owed.pop(job, None)
        self._unsaved.pop(job, None)

    async def keep_failed(self, job: JobId, hook: HookType, attempt: FailedAttempt) -> None:
        if len(attempt.input) <= _LARGEST_FAILED:
            await asyncio.gather(
                self._run(
                    "REPLACE INTO failed VALUES (?, ?, ?, ?, ?, ?)", str(job), hook.value, *attempt
                ),
                self._run(
                    _PRUNE.format("WHERE owner = ? ORDER BY rowid DESC"),
                    attempt.owner,
                    _MOST_OF_AN_OWNER,
                ),
                self._run(_PRUNE.format("ORDER BY rowid DESC"), _MOST_FAILED),
                return_exceptions=True,
            )

    async def failed(self, job: JobId, hook: str) -> FailedAttempt | None:
        query = "SELECT owner, account, routing_id, input FROM failed WHERE job = ? AND hook = ?"
        with contextlib.suppress(sqlite3.Error, zlib.error):
            for owner, account, routing_id, data in await self._run(query, str(job), hook):
                return FailedAttempt(owner, account, routing_id, zlib.decompress(data))
        return None

    def _open(self, path: Path) -> None:
        os.close(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600))
        db = sqlite3.connect(path, timeout=1, check_same_thread=False)
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > _VERSION:
            raise NewerSchemaError(f"its schema {version} is newer than this release knows")
        db.executescript(_SCHEMA)
        for text, *owed in db.execute("SELECT job, keyword, route, account, routing_id FROM owed"):
            if job := JobId.parse(text):
                self.owed[job] = Owed(*owed)
        self._db = db

    def _run(self, statement: str, *values: object) -> Awaitable[list[Any]]:
        return self._statements((statement, values))

    async def _execute(self, statements: list[_Statement]) -> list[list[Any]]:
        def transaction(db: sqlite3.Connection) -> list[list[Any]]:
            with db:
                return [db.execute(text, _stored(values)).fetchall() for text, values in statements]

        if self._db is None:
            raise sqlite3.OperationalError("there is no file")
        try:
            rows = await in_own_thread(partial(transaction, self._db))
        except sqlite3.Error as error:
            self._report(error)
            raise
        self.problem = None
        return rows

    def _report(self, error: Exception) -> None:
        problem = f"{FILE_NAME} cannot be used ({error}), so a crash could lose a cleanup hook"
        if self.problem is None:
            log.warning("%s", problem)
        self.problem = problem


def _stored(values: tuple[object, ...]) -> list[object]:
    return [zlib.compress(each, 1) if isinstance(each, bytes) else each for each in values]
