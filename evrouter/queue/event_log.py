"""Bytes of a job event log in, the jobs that they name out. Text, XML and JSON may be mixed.

Users can forge events, so only the type and the job id are read, and only as a hint.
"""

import re
from typing import NamedTuple

from evrouter.classad.job import JobId

MAX_LINE = 1 << 20

_FIELD = rb"Cluster|Proc|EventTypeNumber"
_PART = re.compile(
    # Not tied to the start of a line: a torn event leaves the next one in mid-line.
    rb"(\d{3}) \((\d{1,10})\.(\d{1,10})\.\d{1,10}\) "
    rb'|"(' + _FIELD + rb')"(?::\s?|><i>)(-?\d{1,10})(?=[,<\r\n]|$)'
    rb"|(?:\{\r?$|<c>)",
    re.MULTILINE,
)


class Event(NamedTuple):
    code: int
    job: JobId


class EventLogParser:
    def __init__(self) -> None:
        self._partial_line = b""
        self._fields: dict[bytes, int] = {}

    def feed(self, data: bytes) -> list[Event]:
        lines, _, rest = (self._partial_line + data).rpartition(b"\n")
        self._partial_line = rest[-MAX_LINE:]
        events = []
        for code, cluster, proc, name, number in _PART.findall(lines):
            if code:
                events.append(Event(int(code), JobId(int(cluster), int(proc))))
            elif not name:
                self._fields = {}
            else:
                self._fields[name] = int(number)
                if len(self._fields) == 3:
                    fields, self._fields = self._fields, {}
                    job = JobId(fields[b"Cluster"], fields[b"Proc"])
                    if job.proc >= 0:
                        events.append(Event(fields[b"EventTypeNumber"], job))
        return events
