"""The jobs that need a look. It holds ids, never events, so repeats merge."""

import asyncio
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Hashable, Iterator

from evrouter.classad.job import JobId
from evrouter.concurrency import SLICE
from evrouter.queue.store import JobStore

AT_ONCE = 500
# Jobs that have waited for room go first, but only so many before any other.
_MOST_AHEAD = 20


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
    """Marked jobs, jobs that were past a concurrency limit, and a sweep take turns.

    Among the marked jobs, so do their owners.
    """

    def __init__(self, originals: JobStore) -> None:
        self._originals, self.owner_of = originals, originals.owner_of
        self._marked: OrderedDict[str, OrderedDict[JobId, None]] = OrderedDict()
        self._owners: dict[JobId, str] = {}  # of the marked jobs
        self.limit = ConcurrencyLimit()
        self._sweeps: deque[Iterator[JobId]] = deque()
        self._sources = deque([self._next_marked, self.limit.next_job, self._next_swept])
        self._rounds = 0
        self._busy_since: float | None = None
        self._wake = asyncio.Event()
        self.is_busy = asyncio.Event()

    def __len__(self) -> int:
        return len(self._owners) + len(self.limit)

    @property
    def backlog_seconds(self) -> float:
        """For how long there has been a job to look at, without a break."""
        since = self._busy_since
        return 0 if since is None else time.monotonic() - since

    def mark(self, job: JobId) -> None:
        if job not in self._owners:
            owner = self._owners[job] = self.owner_of(job)
            if owner not in self._marked:
                self._marked[owner] = OrderedDict()
            self._marked[owner][job] = None
            self._wake.set()

    def sweep(self) -> None:
        """Look at every job. A sweep that is under way is finished first."""
        if len(self._sweeps) < 2:
            self._sweeps.append(self._originals.jobs())
        self.wake()

    def wake(self) -> None:
        self._wake.set()

    async def run(self, first: Callable[[], JobId | None], look: Callable[[JobId], None]) -> None:
        """`first` gives the jobs that have waited for room on a route."""
        ahead = 0
        while True:
            self._rounds += 1
            deadline = time.monotonic() + SLICE
            while time.monotonic() < deadline:
                job = first() if ahead < _MOST_AHEAD else None
                ahead = ahead + 1 if job else 0
                if job := job or self._next() or first():
                    if self._busy_since is None:
                        self._busy_since = time.monotonic()
                        self.is_busy.set()
                    look(job)
                else:
                    self._busy_since = None
                    self.is_busy.clear()
                    self._wake.clear()
                    await self._wake.wait()
                    break
            else:
                await asyncio.sleep(0)

    async def is_running(self) -> None:
        """Return once `run` has shown that it is not stuck."""
        rounds = self._rounds
        self.wake()
        while self._rounds == rounds:
            await asyncio.sleep(0.01)

    def _next(self) -> JobId | None:
        for _ in range(len(self._sources)):
            self._sources.rotate()
            if job := self._sources[0]():
                return job
        return None

    def _next_marked(self) -> JobId | None:
        if not self._marked:
            return None
        owner, jobs = self._marked.popitem(last=False)
        job, _ = jobs.popitem(last=False)
        if jobs:
            self._marked[owner] = jobs
        del self._owners[job]
        return job

    def _next_swept(self) -> JobId | None:
        while self._sweeps:
            if job := next(self._sweeps[0], None):
                return job
            self._sweeps.popleft()
        return None
