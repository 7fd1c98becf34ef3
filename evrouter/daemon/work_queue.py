"""The jobs that need a look. It holds ids, never events, so repeats merge."""

import asyncio
import math
from collections import deque
from collections.abc import Iterator

from evrouter.ads.job import JobId

# Timers that fall this close together share one wake-up.
_TICK = 0.05


class WorkQueue:
    def __init__(self) -> None:
        self._order: deque[JobId] = deque()
        self._marked: set[JobId] = set()
        self._sweep: Iterator[JobId] = iter(())
        self._due: dict[JobId, int] = {}
        self._ticks: dict[int, list[JobId]] = {}
        self._wake = asyncio.Event()

    def __len__(self) -> int:
        return len(self._order)

    def mark(self, job: JobId) -> None:
        if job not in self._marked:
            self._marked.add(job)
            self._order.append(job)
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
        if not self._order:
            return next(self._sweep, None)
        job = self._order.popleft()
        self._marked.discard(job)
        if not self._order:
            self._marked = set()  # a set never shrinks by itself
        return job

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
