"""An SQLite file whose writes are on disk when they return. A thread does them, in batches."""

import logging
import os
import sqlite3
from collections.abc import Awaitable
from functools import partial
from pathlib import Path
from typing import Any

from evrouter.concurrency import Batcher, in_own_thread
from evrouter.state.history_file import NewerSchemaError

log = logging.getLogger(__name__)

_PRAGMAS = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -512;
PRAGMA journal_size_limit = 4194304;
"""
# Its text, and its values.
Statement = tuple[str, *tuple[object, ...]]


class Database:
    def __init__(self, name: str, consequence: str) -> None:
        """`consequence` is reported when the file cannot be used."""
        self.name, self._consequence = name, consequence
        self.problem: str | None = None
        self._transactions: Batcher[tuple[Statement, ...], list[Any]] = Batcher(self._execute)
        self._db: sqlite3.Connection | None = None

    def open(self, path: Path, schema: str, version: int, query: str) -> list[Any]:
        """Returns the rows of the query, or none if the file cannot be used."""
        try:
            os.close(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600))
            db = sqlite3.connect(path, timeout=1, check_same_thread=False)
            if (found := db.execute("PRAGMA user_version").fetchone()[0]) > version:
                raise NewerSchemaError(f"its schema {found} is newer than this release knows")
            db.executescript(f"{_PRAGMAS}{schema}PRAGMA user_version = {version};")
            rows = db.execute(query).fetchall()
        except (OSError, sqlite3.Error, NewerSchemaError) as error:
            self._report(error)
            return []
        self._db, self.problem = db, None
        return rows

    @property
    def is_open(self) -> bool:
        return self._db is not None

    def run(self, *statements: Statement) -> Awaitable[list[Any]]:
        """All or none. Gives the rows of the last. Raises sqlite3.Error."""
        return self._transactions(statements)

    async def _execute(self, batch: list[tuple[Statement, ...]]) -> list[list[Any]]:
        def transaction(db: sqlite3.Connection) -> list[list[Any]]:
            with db:
                return [[db.execute(s[0], s[1:]).fetchall() for s in each][-1] for each in batch]

        if self._db is None:
            raise sqlite3.OperationalError(self.problem or "there is no state folder")
        try:
            rows = await in_own_thread(partial(transaction, self._db))
        except sqlite3.Error as error:
            self._report(error)
            raise
        self.problem = None
        return rows

    def _report(self, error: Exception) -> None:
        problem = f"{self.name} cannot be used ({error}), so {self._consequence}"
        if self.problem is None:
            log.warning("%s", problem)
        self.problem = problem
