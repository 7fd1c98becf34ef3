"""The inputs of hooks that are yet to run, or that may be run again, in SQLite.

A cleanup that is owed is on disk before its translate hook starts, so that no crash loses it.
"""

import asyncio
import contextlib
import sqlite3
import zlib
from collections.abc import Awaitable
from pathlib import Path
from typing import Any, NamedTuple

from evrouter.classad.job import JobId
from evrouter.config.hooks import HookType
from evrouter.errors import EvrouterError
from evrouter.state.database import Database

FILE_NAME = "hooks.sqlite"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS owed (
    job TEXT PRIMARY KEY, keyword TEXT, route TEXT, account TEXT, routing_id TEXT, input BLOB
);
CREATE TABLE IF NOT EXISTS failed (
    job TEXT, hook TEXT, owner TEXT, account TEXT, routing_id TEXT, input BLOB,
    UNIQUE (job, hook)
);
CREATE INDEX IF NOT EXISTS failed_by_owner ON failed (owner);
"""
_MOST_FAILED, _MOST_OF_AN_OWNER, _LARGEST_FAILED = 1000, 100, 256 << 10
_PRUNE = "DELETE FROM failed WHERE rowid IN (SELECT rowid FROM failed {} LIMIT -1 OFFSET ?)"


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
        self._db = Database(FILE_NAME, "a crash could lose a cleanup hook")
        query = "SELECT job, keyword, route, account, routing_id FROM owed"
        rows = self._db.open(path, _SCHEMA, 1, query) if path else []
        self.owed = {job: Owed(*owed) for text, *owed in rows if (job := JobId.parse(text))}
        self._unsaved: dict[JobId, bytes] = {}

    @property
    def problem(self) -> str | None:
        return self._db.problem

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

    def _run(self, statement: str, *values: object) -> Awaitable[list[Any]]:
        """Bytes are stored compressed."""
        stored = [zlib.compress(each, 1) if isinstance(each, bytes) else each for each in values]
        return self._db.run((statement, *stored))
