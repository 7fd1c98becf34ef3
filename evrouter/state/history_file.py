"""The SQLite file of decisions. Blocking: only the history's own thread uses it."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from evrouter.errors import EvrouterError

MOST_ENTRIES_OF_A_JOB = 500

# Each makes the next version of the schema.
_MIGRATIONS = (
    """
CREATE TABLE entries (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, job TEXT NOT NULL, submitted INTEGER, copy TEXT,
    route TEXT NOT NULL, owner TEXT NOT NULL, what TEXT NOT NULL, detail TEXT NOT NULL,
    series TEXT, count INTEGER NOT NULL, last_time REAL NOT NULL
);
CREATE INDEX by_job ON entries (job);
CREATE INDEX by_copy ON entries (copy) WHERE copy IS NOT NULL;
CREATE UNIQUE INDEX by_series ON entries (job, series) WHERE series IS NOT NULL;
""",
    "ALTER TABLE entries ADD COLUMN changes TEXT; CREATE INDEX by_owner ON entries (owner);",
)
SCHEMA_VERSION = len(_MIGRATIONS)


class HistoryEntry(NamedTuple):
    time: float
    job: str
    submitted: int | None  # the job's QDate, which tells apart the jobs that have had one id
    copy: str | None
    route: str
    owner: str
    what: str
    detail: str
    series: str | None = None  # a job's entries of one series are counted in a single row
    times: int = 1
    last_time: float = 0
    changes: list[list[str | None]] | None = None  # each attribute, before and after


class Search(NamedTuple):
    route: str | None
    owner: str | None
    since: float
    limit: int


_COLUMNS = "time, job, submitted, copy, route, owner, what, detail, series, count, last_time"
_VALUES = ", ".join(f"json_extract(value, '$[{index}]')" for index in (*range(10), 0, 11))
# One statement for a batch: after each, this thread must wait for a busy loop to yield the GIL.
_INSERT = f"""
INSERT INTO entries ({_COLUMNS}, changes) SELECT {_VALUES} FROM json_each(?) WHERE true
ON CONFLICT (job, series) WHERE series IS NOT NULL
DO UPDATE SET count = count + 1, last_time = excluded.time, detail = excluded.detail
"""
_SELECT = f"""
SELECT json_group_array(json_array(id, {_COLUMNS}, json({{changes}}))) FROM
(SELECT * FROM entries WHERE {{test}} ORDER BY id DESC LIMIT ?)
"""
_USED_BYTES = """
SELECT (page_count - freelist_count) * page_size
FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_DROP_OLDEST = """
DELETE FROM entries
WHERE id <= (SELECT min(id) FROM entries)
    + min(2000, ((SELECT max(id) FROM entries) - (SELECT min(id) FROM entries)) / 10)
"""


class NewerSchemaError(EvrouterError):
    """A later release wrote the file, and will want it back as it was."""


class HistoryFile:
    """Raises OSError, sqlite3.Error and NewerSchemaError."""

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self._changes = "changes"
        if read_only:
            self._changes = "changes" if _schema_version(path) > 1 else "NULL"
            self._db = _read_only(path)
            return
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            version = _schema_version(path)
            os.fchmod(descriptor, 0o600)
        finally:
            os.close(descriptor)
        self._db = sqlite3.connect(path, timeout=1, isolation_level=None)
        try:
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512;"
                "PRAGMA journal_size_limit = 4194304;"
            )
            for number, script in enumerate(_MIGRATIONS[version:], version + 1):
                self._db.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")
        except sqlite3.Error:
            self._db.close()
            raise

    def append(self, entries: Sequence[HistoryEntry], max_bytes: int) -> None:
        self._db.execute(_INSERT, [json.dumps(entries)])
        while self._db.execute(_USED_BYTES).fetchone()[0] > max_bytes:
            if not self._db.execute(_DROP_OLDEST).rowcount:
                break

    def of_job(self, job: str) -> list[HistoryEntry]:
        """Oldest first. An entry made after its job had left gets the QDate of the one before."""
        entries, submitted = [], None
        for entry in self._select("job = ?", job, MOST_ENTRIES_OF_A_JOB):
            submitted = entry.submitted or submitted
            entries.append(entry._replace(submitted=submitted))
        return entries

    def of_copy(self, copy: str) -> list[HistoryEntry]:
        """The entries of the original that last had a copy of this id."""
        query = "SELECT job FROM entries WHERE copy = ? ORDER BY id DESC LIMIT 1"
        row = self._db.execute(query, [copy]).fetchone()
        entries = self.of_job(row[0]) if row else []
        dates = [entry.submitted for entry in entries if entry.copy == copy]
        return [entry for entry in entries if not dates or entry.submitted == dates[-1]]

    def search(self, search: Search) -> list[HistoryEntry]:
        """The latest entries that fit, oldest first."""
        tests = {"route = ? COLLATE NOCASE": search.route, "owner = ?": search.owner}
        given = {"last_time >= ?": search.since} | {t: v for t, v in tests.items() if v is not None}
        return self._select(" AND ".join(given), *given.values(), search.limit)

    def close(self) -> None:
        self._db.close()

    def _select(self, test: str, *values: object) -> list[HistoryEntry]:
        query = _SELECT.format(test=test, changes=self._changes)
        rows = json.loads(self._db.execute(query, values).fetchone()[0])
        return [HistoryEntry(*row[1:]) for row in sorted(rows, key=lambda row: row[0])]


def is_damage(error: Exception) -> bool:
    """As against a full disk or a lock, which pass. SQLITE_ERROR means that a table is amiss."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or (
        code == sqlite3.SQLITE_ERROR and "entries" in str(error)
    )


def set_aside(path: Path) -> None:
    path.replace(f"{path}.damaged")
    for suffix in ("-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode=ro", 1, uri=True)


def _schema_version(path: Path) -> int:
    # Read-only, as closing any other connection would fold the write-ahead log into the file.
    with contextlib.closing(_read_only(path)) as db:
        version = int(db.execute("PRAGMA user_version").fetchone()[0])
    if version > SCHEMA_VERSION:
        raise NewerSchemaError(f"its schema {version} is newer than this release knows")
    return version
