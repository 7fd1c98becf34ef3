"""Bytes of `job_queue.log` in, committed changes out."""

import re
from typing import NamedTuple

from evrouter.classad.ad import decode
from evrouter.classad.attributes import SECRET_LINES
from evrouter.errors import EvrouterError

MAX_RECORD = 64 << 20


class Destroyed(NamedTuple):
    last_lines: str = ""  # a job's last figures are logged together with its end


# By the log's key (`12.0` is a job, `012.-1` its cluster): a line `Name value` for each attribute
# set and a line `Name` for each one deleted.
Changes = dict[str, str | Destroyed]


BEGIN_TRANSACTION = b"\n105 "


class Header(NamedTuple):
    sequence: int  # one more after each compaction
    created: bytes


def header_of(start: bytes) -> Header | None:
    found = re.match(rb"107 ([0-9]+) CreationTimestamp ([0-9]+)\n", start)
    return Header(int(found[1]), found[2]) if found else None


class DamagedLogError(EvrouterError):
    """A record cannot be read, so nothing after it can be trusted."""


class QueueLogParser:
    def __init__(self) -> None:
        self._partial_line = bytearray()
        self._transaction: Changes | None = None

    def feed(self, data: bytes) -> Changes:
        lines, newline, rest = data.rpartition(b"\n")
        if not newline:
            self._partial_line += rest
            if len(self._partial_line) > MAX_RECORD:
                raise DamagedLogError(f"a record is longer than {MAX_RECORD >> 20} MB")
            return {}
        text = decode(bytes(self._partial_line) + lines)
        self._partial_line = bytearray(rest)
        return self._parse(text.split("\n"))

    def _parse(self, lines: list[str]) -> Changes:
        committed: Changes = {}
        target = committed if self._transaction is None else self._transaction
        # A job's records come in a run. Joining a run once keeps a large ad linear.
        run_key, run = "", list[str]()
        for line in lines:
            parts = line.split(" ", 2)
            operation = parts[0]
            sets = operation in ("103", "104") and len(parts) == 3
            if run and not (sets and parts[1] == run_key):
                _append(target, run_key, "\n".join(run) + "\n")
                run = []
            if sets:
                if not parts[2].startswith(SECRET_LINES):
                    run_key = parts[1]
                    run.append(parts[2] if operation == "103" else parts[2].rstrip())
            elif operation == "101" and len(parts) > 1:
                target.setdefault(parts[1], "")
            elif operation == "102" and len(parts) > 1:
                _append(target, parts[1], Destroyed())
            elif operation == "105":
                target = self._transaction = {}
            elif operation == "106":
                done = self._transaction or {}
                committed = target = merge(committed, done) if committed else done
                self._transaction = None
            elif operation != "107":
                # The record itself may hold a secret.
                raise DamagedLogError("a record is of no known kind")
        if run:
            _append(target, run_key, "\n".join(run) + "\n")
        return committed


def _append(changes: Changes, key: str, lines: str | Destroyed) -> None:
    earlier = changes.get(key, "")
    if isinstance(earlier, str):
        changes[key] = (
            earlier + lines if isinstance(lines, str) else Destroyed(earlier + lines.last_lines)
        )


def merge(earlier: Changes, later: Changes) -> Changes:
    for key, lines in later.items():
        _append(earlier, key, lines)
    return earlier
