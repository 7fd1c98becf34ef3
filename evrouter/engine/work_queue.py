"""The jobs that need a look. It holds ids, never events, so repeats merge."""

import asyncio
import math
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterator

from evrouter.classad.job import JobId
from evrouter.concurrency import SLICE

# Timers that fall this close together share one wake-up.
_TICK = 0.05
AT_ONCE = 500


class ConcurrencyLimit:
    """On one owner's steps of one kind.

    It keeps a burst from filling the batches ahead of other users' jobs, and from filling memory:
    a job that waits here is only an id.
    """

    def __init__(self) -> None:
        self._running: Counter[Hashable] = Counter()
        self._queues: dict[Hashable, OrderedDict[JobId, None]] = {}
        self._may_have_room: OrderedDict[Hashable, None] = OrderedDict()

    def __len__(self) -> int:
        """How many jobs are waiting."""
        return sum(map(len, list(self._queues.values())))

    def has_room(self, kind: Hashable, job: JobId) -> bool:
        """If it has not, the job is looked at again when it has."""
        if self._running[kind] < AT_ONCE:
            return True
        self._queues.setdefault(kind, OrderedDict()).setdefault(job)
        return False

    def acquire(self, kind: Hashable) -> None:
        self._running[kind] += 1

    def release(self, kind: Hashable) -> None:
        self._running[kind] -= 1
        if kind in self._queues:
            self._may_have_room[kind] = None

    def next_job(self) -> JobId | None:
        while self._may_have_room:
            kind, _ = self._may_have_room.popitem(last=False)
            if self._running[kind] < AT_ONCE and (queue := self._queues.get(kind)):
                self._may_have_room[kind] = None
                job, _ = queue.popitem(last=False)
                if not queue:
                    del self._queues[kind]
                return job
        return None


class WorkQueue:
    def __init__(self) -> None:
        # Clusters take turns, so that a lone job does not wait behind another user's burst.
        self._marked: OrderedDict[int, OrderedDict[int, None]] = OrderedDict()
        self._count = 0
        self.limit = ConcurrencyLimit()
        self._sources = [self._take, self.limit.next_job]
        self._rounds = 0
        self._sweep: Iterator[JobId] = iter(())
        self._due: dict[JobId, int] = {}
        self._ticks: dict[int, list[JobId]] = {}
        self._wake = asyncio.Event()

    def __len__(self) -> int:
        return self._count + len(self.limit)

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

    def _take(self) -> JobId | None:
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

    async def run(self, first: Callable[[], JobId | None], look: Callable[[JobId], None]) -> None:
        """The jobs that `first` gives go ahead of all others."""
        while True:
            self._rounds += 1
            deadline = time.monotonic() + SLICE
            while job := first() or self._sources[0]() or self._sources[1]():
                self._sources.reverse()
                look(job)
                if time.monotonic() > deadline:
                    await asyncio.sleep(0)
                    break
            else:
                self._wake.clear()
                await self._wake.wait()

    async def is_running(self) -> None:
        """Return once `run` has shown that it is not stuck."""
        rounds = self._rounds
        self.wake()
        while self._rounds == rounds:
            await asyncio.sleep(0.01)

    def _fire(self, tick: int) -> None:
        for job in self._ticks.pop(tick):
            if self._due.get(job) == tick:
                del self._due[job]
                self.mark(job)
