"""The values that edits in place have replaced, for as long as each job is in the queue."""

import contextlib
import itertools
import json
import sqlite3
import sys
import zlib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from evrouter.classad.ad import Ad, encode
from evrouter.classad.job import JobId
from evrouter.concurrency import Batcher, in_own_thread, shared
from evrouter.errors import EvrouterError
from evrouter.lifecycle.undo import PastEdit, shortened
from evrouter.state.database import Database

FILE_NAME = "edits.sqlite"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS edits (
    number INTEGER PRIMARY KEY, job TEXT NOT NULL, identity INTEGER, route TEXT NOT NULL,
    version INTEGER NOT NULL, time REAL NOT NULL, before TEXT NOT NULL, after TEXT NOT NULL
);
"""
# One statement for a batch: after each, the thread must wait for a busy loop to yield the GIL.
_VALUES = ", ".join(f"json_extract(value, '$[{index}]')" for index in range(8))
_INSERT = f"""INSERT INTO edits (job, identity, number, route, version, time, before, after)
SELECT {_VALUES} FROM json_each(?)"""
_SELECT = """
SELECT json_group_array(json_array(job, number, route, version, time, json(before), json(after)))
FROM edits WHERE number IN (SELECT value FROM json_each(?))
"""
_DELETE = "DELETE FROM edits WHERE number IN (SELECT value FROM json_each(?))"
# A route's edits of one job are merged down to half of this.
_MOST_OF_A_ROUTE = 40


class Known(NamedTuple):
    """What is kept in memory of one edit."""

    number: int
    route: str  # in lower case
    identity: int


class EditJournal:
    def __init__(self, path: Path | None) -> None:
        self._db = Database(FILE_NAME, "no job is edited in place")
        self._path = path
        self.jobs: dict[JobId, tuple[Known, ...]] = {}  # each job's edits, oldest first
        self._load(self._open())
        self._reopenings: Batcher[None, None] = shared(self._reopen, rest=4)
        self._inserts: Batcher[object, None] = shared(self._insert)
        self._deletes: Batcher[int, None] = shared(self._delete)

    @property
    def problem(self) -> str | None:
        return self._db.problem

    async def next_number(self) -> int:
        """A file that could not be opened at the start is tried again."""
        if not self._db.is_open:
            await self._reopenings(None)
        return next(self._numbers)

    def routes_of(self, job: JobId, ad: Ad | None) -> set[str]:
        """Those that have edited the job. It forgets a job that has left the queue."""
        known = self.jobs.get(job, ())
        if known and (ad is None or _identity(ad) != known[0].identity):
            self.drop(job, [each.number for each in known])
            return set()
        return {each.route for each in known}

    async def add(self, job: JobId, ad: Ad, edit: PastEdit) -> None:
        """Returns once it is on disk. Raises EvrouterError."""
        identity = _identity(ad)
        try:
            if len(self._numbers_of(job, edit.route)) >= _MOST_OF_A_ROUTE:
                await self._shorten(job, identity, edit.route)
            await self._inserts((str(job), identity, *edit))
        except sqlite3.Error as error:
            raise EvrouterError(f"the old values cannot be kept in {FILE_NAME}: {error}") from None
        self._remember(job, edit.number, edit.route, identity)

    def drop(self, job: JobId, numbers: Collection[int]) -> None:
        """The disk follows. An entry that a crash leaves there does no harm."""
        self._forget(job, numbers)
        for number in numbers:
            self._deletes(number)

    async def read(
        self, jobs: Iterable[JobId], route: str | None = None
    ) -> dict[JobId, list[PastEdit]]:
        """Oldest first. Raises EvrouterError."""
        numbers = [number for job in jobs for number in self._numbers_of(job, route)]
        try:
            rows = (await self._db.run((_SELECT, json.dumps(numbers))))[0][0] if numbers else "[]"
        except sqlite3.Error as error:
            raise EvrouterError(f"{FILE_NAME} cannot be read: {error}") from None
        found: dict[JobId, list[PastEdit]] = {}
        for text, *edit in sorted(json.loads(rows), key=lambda row: row[1]):
            if job := JobId.parse(text):
                found.setdefault(job, []).append(PastEdit(*edit))
        return found

    def _open(self) -> list[Any]:
        query = "SELECT job, number, route, identity FROM edits ORDER BY number"
        return self._db.open(self._path, _SCHEMA, 1, query) if self._path else []

    def _load(self, rows: list[Any]) -> None:
        for text, number, route, identity in rows:
            if job := JobId.parse(text):
                self._remember(job, number, route, identity)
        self._numbers = itertools.count(rows[-1][1] + 1 if rows else 1)

    async def _reopen(self, _: list[None]) -> None:
        if not self._db.is_open:
            self._load(await in_own_thread(self._open))

    def _numbers_of(self, job: JobId, route: str | None) -> list[int]:
        known = self.jobs.get(job, ())
        return [each.number for each in known if route is None or each.route == route.lower()]

    def _remember(self, job: JobId, number: int, route: str, identity: int) -> None:
        self.jobs[job] = (
            *self.jobs.get(job, ()),
            Known(number, sys.intern(route.lower()), identity),
        )

    def _forget(self, job: JobId, numbers: Collection[int]) -> None:
        if rest := tuple(each for each in self.jobs.pop(job, ()) if each.number not in numbers):
            self.jobs[job] = rest

    async def _shorten(self, job: JobId, identity: int, route: str) -> None:
        edits = (await self.read([job], route)).get(job, [])
        kept, numbers = shortened(edits, _MOST_OF_A_ROUTE // 2), {edit.number for edit in edits}
        rows = [(str(job), identity, *edit) for edit in kept]
        await self._db.run((_DELETE, json.dumps([*numbers])), (_INSERT, json.dumps(rows)))
        self._forget(job, numbers - {edit.number for edit in kept})

    async def _insert(self, rows: list[object]) -> None:
        await self._db.run((_INSERT, json.dumps(rows)))

    async def _delete(self, numbers: list[int]) -> None:
        with contextlib.suppress(sqlite3.Error):
            await self._db.run((_DELETE, json.dumps(numbers)))


def _identity(ad: Ad) -> int:
    """It tells the job from a later one with its id."""
    return zlib.crc32(encode(ad.get("GlobalJobId") or ""))
