"""What a log already says about some jobs, so that an event is not repeated after a crash."""

import os
import re
from collections.abc import Iterable, Iterator

from evrouter.classad.job import JobId
from evrouter.userlog.events import FINAL_EVENTS, Kind

_SUBMIT, _SHADOW_EXCEPTION, _RELEASE, _RECONNECT_FAILED = 0, 7, 13, 24
_STATE_EVENTS = {*Kind, _SHADOW_EXCEPTION, _RELEASE, _RECONNECT_FAILED}

_CHUNK = 1 << 20
# An event from before a crash is near the end, and a user can name a file of any size.
_MAX_SCANNED = 256 << 20
# Enough of a line for `_LINE` to match it.
_LINE_START = 128

# The indents leave out the fields of nested ads.
_LINE = re.compile(
    rb"\n(?:(?P<number>\d{3}) \((?P<cluster>\d{1,10})\.(?P<proc>\d{1,10})\.\d+\) "
    rb'|(?:    <a n=|  )"(?P<field>Cluster|Proc|EventTypeNumber)"(?:><i>|: )(?P<value>\d{1,10})'
    rb"|</c>|\})"
)


class Written:
    """The events of each job since its last submit event: ids come back when a queue is reset."""

    def __init__(self, jobs: Iterable[JobId]) -> None:
        self._jobs = set(jobs)
        self._latest: dict[tuple[int, int], int] = {}
        self._ended: set[tuple[int, int]] = set()

    def scan(self, descriptor: int, last_bytes: int = _MAX_SCANNED) -> None:
        for job, number in _events(descriptor, last_bytes):
            self.note(job, number)

    def note(self, job: tuple[int, int], number: int) -> None:
        if job not in self._jobs:
            return
        if number == _SUBMIT:
            self._latest.pop(job, None)
            self._ended.discard(job)
        elif number in _STATE_EVENTS:
            self._latest[job] = number
            if number in FINAL_EVENTS:
                self._ended.add(job)

    def has(self, job: JobId, kind: Kind) -> bool:
        return job in self._ended if kind in FINAL_EVENTS else self._latest.get(job) == kind


def _events(descriptor: int, last_bytes: int) -> Iterator[tuple[tuple[int, int], int]]:
    """The job and number of each event, in any of the three formats."""
    fields: dict[bytes, int] = {}
    for lines in _whole_lines(descriptor, last_bytes):
        for match in _LINE.finditer(lines):
            if match["number"]:
                yield (int(match["cluster"]), int(match["proc"])), int(match["number"])
            elif match["field"]:
                fields[match["field"]] = int(match["value"])
            else:
                if len(fields) == 3:
                    yield (fields[b"Cluster"], fields[b"Proc"]), fields[b"EventTypeNumber"]
                fields.clear()


def _whole_lines(descriptor: int, last_bytes: int) -> Iterator[bytes]:
    """Runs of lines, each line preceded by its newline. Long lines may lose their middle."""
    size = os.fstat(descriptor).st_size
    unfinished = b"\n"
    for offset in range(max(size - last_bytes, 0), size, _CHUNK):
        data = unfinished + os.pread(descriptor, _CHUNK, offset)
        cut = data.rindex(b"\n")
        yield data[:cut]
        unfinished = data[cut : cut + _LINE_START]
