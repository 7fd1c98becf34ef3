"""Which files get an event."""

import msgspec
import pytest

from evrouter.classad.job import JobId
from evrouter.userlog.entries import Entry
from evrouter.userlog.events import Kind
from tests.support.events import entries_of


def entries(kind: Kind = Kind.HOLD, **values: str) -> list[Entry]:
    return entries_of(kind, JobId(3, 1), {"Iwd": '"/work"', **values}, once=True)


@pytest.mark.parametrize("value", ["undefined", '""', '"/dev/null"', "7"])
def test_no_log(value: str) -> None:
    assert entries() == entries(UserLog=value) == []


@pytest.mark.parametrize(
    ("value", "path"),
    [
        ('"a.log"', b"/work/a.log"),
        ('"/logs/a.log"', b"/logs/a.log"),
        ('strcat("a", 1 + 1, ".log")', b"/work/a2.log"),
        ('"caf\udce9"', b"/work/caf\xe9"),
    ],
)
def test_path(value: str, path: bytes) -> None:
    [entry] = entries(UserLog=value)
    assert entry.path == path
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(entry), type=Entry) == entry


@pytest.mark.parametrize(
    ("value", "start"), [("false", b"012 "), ("true", b"<c>"), ("2", b"{"), ("3", b"{")]
)
def test_format(value: str, start: bytes) -> None:
    [entry] = entries(UserLog='"a"', UserLogUseXML=value)
    assert entry.text.startswith(start)


def test_the_nodes_log_is_masked_synced_and_not_xml() -> None:
    node = {
        "UserLog": '"a"',
        "UserLogUseXML": "true",
        "DAGManNodesLog": '"nodes"',
        "DAGManNodesMask": '"0,5, 12"',
    }
    seen = [(entry.path, entry.sync, entry.text[:3]) for entry in entries(Kind.HOLD, **node)]
    assert seen == [(b"/work/a", False, b"<c>"), (b"/work/nodes", True, b"012")]
    assert [entry.path for entry in entries(Kind.EXECUTE, **node)] == [b"/work/a"]


def test_one_file_under_both_names_gets_one_event() -> None:
    [entry] = entries(UserLog='"a"', DAGManNodesLog='"/work/a"')
    assert entry.sync
