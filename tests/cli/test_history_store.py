"""The history's bounds, and what it does when its file cannot be used."""

import contextlib
import resource
import sqlite3

import pytest

from evrouter.state.history import History, HistoryError
from evrouter.state.history_file import HistoryEntry, HistoryFile

MEGABYTE = 1 << 20


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.sqlite"


def opened(path):
    return contextlib.closing(History(path, lambda: MEGABYTE))


def entry(job, what="routed", submitted=100, copy=None, detail=""):
    return HistoryEntry(1.5, job, submitted, copy, "site", "alice", what, detail)


async def kept(history, job):
    return [each.what for each in await history.look_up(lambda file: file.of_job(job))]


async def test_the_oldest_entries_make_room(path):
    with opened(path) as history:
        for number in range(15_000):
            history.add(entry(f"{number}.0", detail="é" * 200))
        assert await kept(history, "14999.0") == ["routed"]
        assert await kept(history, "0.0") == []
    assert path.stat().st_size < 2 * MEGABYTE


async def test_a_copy_leads_to_the_job_that_had_it(path):
    with opened(path) as history:
        history.add(entry("1.0", copy="2.0"))
        history.add(entry("1.0", "cleanup hook ran", submitted=None))
        history.add(entry("1.0", submitted=200, copy="3.0"))
        found = await history.look_up(lambda file: file.of_copy("2.0"))
    assert [(each.what, each.submitted) for each in found] == [
        ("routed", 100),
        ("cleanup hook ran", 100),
    ]


async def test_a_newer_schema_is_left_as_it_is(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x); PRAGMA user_version = 99")
    before = path.read_bytes()
    with opened(path) as history:
        history.add(entry("1.0"))
        with pytest.raises(HistoryError, match="newer"):
            await kept(history, "1.0")
        assert "newer" in history.problem
    assert path.read_bytes() == before


async def test_damage_past_the_header_sets_the_file_aside(path):
    with opened(path) as history:
        history.add(entry("1.0"))
    content = path.read_bytes()
    path.write_bytes(content[:4096] + b"\xff" * (len(content) - 4096))
    with opened(path) as history:
        history.add(entry("2.0"))
        assert (await kept(history, "2.0"), await kept(history, "1.0")) == (["routed"], [])
    assert path.with_name("history.sqlite.damaged").exists()


async def test_the_file_may_be_deleted_at_any_time(path):
    with opened(path) as history:
        history.add(entry("1.0"))
        assert await kept(history, "1.0") == ["routed"]
        path.unlink()
        history.add(entry("1.0", "completed"))
        assert await kept(history, "1.0") == ["completed"]


async def test_writing_resumes_once_the_disk_has_room(path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with opened(path) as history:
        history.add(entry("1.0"))
        await kept(history, "1.0")
        wal = path.with_name("history.sqlite-wal")
        resource.setrlimit(resource.RLIMIT_FSIZE, (wal.stat().st_size, limits[1]))
        try:
            history.add(entry("1.0", "lost"))
            meanwhile = await kept(history, "1.0")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert meanwhile == ["routed"] and "not being kept" in history.problem
        history.add(entry("1.0", "completed"))
        assert await kept(history, "1.0") == ["routed", "completed"]
        assert history.problem is None


async def test_a_file_of_release_0_2_0_opens_whole(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript("""
            CREATE TABLE entries (
                id INTEGER PRIMARY KEY, time REAL NOT NULL, job TEXT NOT NULL, submitted INTEGER,
                copy TEXT, route TEXT NOT NULL, owner TEXT NOT NULL, what TEXT NOT NULL,
                detail TEXT NOT NULL, series TEXT, count INTEGER NOT NULL, last_time REAL NOT NULL
            );
            CREATE INDEX by_job ON entries (job);
            CREATE INDEX by_copy ON entries (copy) WHERE copy IS NOT NULL;
            CREATE UNIQUE INDEX by_series ON entries (job, series) WHERE series IS NOT NULL;
            INSERT INTO entries
                VALUES (1, 1, '1.0', 100, NULL, 'r', 'ann', 'edited', 'X', NULL, 1, 1);
            PRAGMA user_version = 1;
        """)
    old = HistoryEntry(1, "1.0", 100, None, "r", "ann", "edited", "X", None, 1, 1)
    with contextlib.closing(HistoryFile(path, read_only=True)) as file:
        assert file.of_job("1.0") == [old]
    with opened(path) as history:
        history.add(entry("1.0", "undone")._replace(changes=[["X", "1", None]]))
        first, second = await history.look_up(lambda file: file.of_job("1.0"))
    assert (first, second.changes) == (old, [["X", "1", None]])
