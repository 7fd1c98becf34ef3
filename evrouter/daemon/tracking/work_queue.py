"""The jobs that need a look. It holds ids, never events, so repeats merge."""

import asyncio
import math
from collections import OrderedDict
from collections.abc import Iterator

from evrouter.ads.job import JobId
from evrouter.daemon.tracking.turns import Turns

# Timers that fall this close together share one wake-up.
_TICK = 0.05


class WorkQueue:
    def __init__(self) -> None:
        # Clusters take turns, so that a lone job does not wait behind another user's burst.
        self._marked: OrderedDict[int, OrderedDict[int, None]] = OrderedDict()
        self._count = 0
        self.turns = Turns()
        self._sweep: Iterator[JobId] = iter(())
        self._due: dict[JobId, int] = {}
        self._ticks: dict[int, list[JobId]] = {}
        self._wake = asyncio.Event()

    def __len__(self) -> int:
        return self._count + len(self.turns)

    def mark(self, job: JobId) -> None:
        procs = self._marked.get(job.cluster)
        if procs is None:
            procs = self._marked[job.cluster] = OrderedDict()
        if job.proc not in procs:
            procs[job.proc] = None
            self._count += 1
            self._wake.set()

    def mark_in(self, seconds: float, job: JobId) -> None:
        """A job has one timer, the earliest. It sets the next when it is looked at."""
        loop = asyncio.get_running_loop()
        tick = math.ceil((loop.time() + seconds) / _TICK)
        if self._due.get(job, math.inf) <= tick:
            return
        self._due[job] = tick
        if tick not in self._ticks:
            self._ticks[tick] = []
            loop.call_at(tick * _TICK, self._fire, tick)
        self._ticks[tick].append(job)

    def sweep(self, jobs: Iterator[JobId]) -> None:
        """Look at these whenever no job is marked. It replaces an unfinished sweep."""
        self._sweep = jobs
        self.wake()

    def take(self) -> JobId | None:
        if not self._marked:
            return next(self._sweep, None)
        cluster, procs = self._marked.popitem(last=False)
        proc, _ = procs.popitem(last=False)
        if procs:
            self._marked[cluster] = procs
        self._count -= 1
        return JobId(cluster, proc)

    def wake(self) -> None:
        self._wake.set()

    async def wait(self) -> None:
        self._wake.clear()
        await self._wake.wait()

    def _fire(self, tick: int) -> None:
        for job in self._ticks.pop(tick):
            if self._due.get(job) == tick:
                del self._due[job]
                self.mark(job)
