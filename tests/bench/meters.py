"""Measure without asking the schedd anything: from its event log, and from /proc."""

import contextlib
import os
import re
import time
from datetime import datetime
from pathlib import Path

from tests.support.processes import descendants

_SUBMIT = re.compile(rb"(?m)^000 \((\d+)\.(\d+)\.\d+\) (\S+ \S+) ")
_TICK = 1 / os.sysconf("SC_CLK_TCK")


class Submits:
    """The time of each job's submit event."""

    def __init__(self, pool):
        self._path, self._rest = pool.dir / "log/EventLog", b""
        self._position = self._path.stat().st_size if self._path.exists() else 0
        self._stamps = {}

    def read(self):
        with contextlib.suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._position)
            lines, _, self._rest = (self._rest + file.read()).rpartition(b"\n")
            self._position = file.tell()
            for cluster, proc, stamp in _SUBMIT.findall(lines):
                self._stamps[f"{int(cluster)}.{int(proc)}"] = stamp
        return len(self._stamps)

    def wait_for(self, count, timeout=1200):
        deadline = time.monotonic() + timeout
        while self.read() < count:
            if time.monotonic() > deadline:
                raise TimeoutError(f"only {self.read()} of {count} jobs were submitted")
            time.sleep(0.2)

    def time_of(self, job):
        return datetime.fromisoformat(self._stamps[job].decode()).timestamp()


class QueueLog:
    """What the schedd writes to `job_queue.log` from now on."""

    def __init__(self, pool):
        self._path = pool.dir / "spool/job_queue.log"
        self._position = self._path.stat().st_size

    def wait_for(self, jobs, attribute, timeout=1200):
        """Until each of the jobs has been given the attribute."""
        pattern = re.compile(rb"(?m)^103 (\S+) %s " % attribute.encode())
        left, deadline = set(map(str.encode, jobs)), time.monotonic() + timeout
        with self._path.open("rb") as file:
            while left:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"{len(left)} jobs never got {attribute}")
                time.sleep(0.05)
                file.seek(self._position)
                lines, newline, _ = file.read().rpartition(b"\n")
                self._position += len(lines + newline)
                left.difference_update(pattern.findall(lines))


def cpu_seconds(pid):
    """Of the process and all its descendants, living or dead."""
    total = 0
    for each in (pid, *descendants(pid)):
        with contextlib.suppress(OSError):
            fields = Path(f"/proc/{each}/stat").read_text().rpartition(") ")[2].split()
            total += (int(fields[13]) + int(fields[14])) * _TICK
            # In nanoseconds: at rest, a router uses less than a clock tick.
            for task in Path(f"/proc/{each}/task").iterdir():
                total += int((task / "schedstat").read_text().split()[0]) / 1e9
    return total


def memory_mb(pid):
    """The proportional set size of the process and all its descendants."""
    total = 0
    for each in (pid, *descendants(pid)):
        with contextlib.suppress(OSError, IndexError):
            total += int(Path(f"/proc/{each}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return total / 1024


class CpuShare:
    """Percent of one core since it was made."""

    def __init__(self, pid):
        self._pid, self._cpu, self._started = pid, cpu_seconds(pid), time.monotonic()

    def read(self):
        return 100 * (cpu_seconds(self._pid) - self._cpu) / (time.monotonic() - self._started)

    def after(self, seconds):
        time.sleep(seconds)
        return self.read()
