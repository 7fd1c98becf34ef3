"""The tailer against a real file and real inotify."""

import asyncio
import contextlib

import pytest

from evrouter.queue.tail import NewFile, Tail

FOLLOWS, GAP = NewFile(after_gap=False), NewFile(after_gap=True)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


@pytest.fixture
def tail(log):
    with contextlib.closing(Tail(log)) as tail:
        yield tail


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


async def news(tail):
    await asyncio.wait_for(tail.changed(), 30)
    return [piece async for piece in tail.read()]


async def test_a_file_that_appears_late_is_followed(log, tail):
    assert [piece async for piece in tail.read()] == []
    append(log, b"one")
    assert await news(tail) == [FOLLOWS, b"one"]
    append(log, b"two")
    assert await news(tail) == [b"two"]


async def test_a_rotated_file_is_read_to_its_end_first(log, tail):
    append(log, b"one")
    await news(tail)
    append(log, b"two")
    log.rename(f"{log}.old")
    append(log, b"three")
    assert await news(tail) == [b"two", FOLLOWS, b"three"]


async def test_two_rotations_between_reads_are_a_gap(log, tail):
    append(log, b"one")
    await news(tail)
    for data in (b"missed", b"three"):
        log.replace(f"{log}.old")
        append(log, data)
    assert await news(tail) == [GAP, b"three"]


@pytest.mark.parametrize("rewritten", [b"x", b"longer than before"])
async def test_a_file_that_was_cut_is_read_again(log, tail, rewritten):
    append(log, b"one two")
    await news(tail)
    log.write_bytes(rewritten)
    assert await news(tail) == [GAP, rewritten]


async def test_only_what_is_new_is_read_after_skipping(log, tail):
    append(log, b"old")
    tail.skip_to_end()
    append(log, b"n" * 300_000)
    assert tail.unread_bytes == 300_000
    assert b"".join(await news(tail)) == b"n" * 300_000
    assert tail.unread_bytes == 0
