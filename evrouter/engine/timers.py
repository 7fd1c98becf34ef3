"""Mark a job when the clock may have changed what is to be done with it."""

import asyncio
import itertools
import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial

from evrouter.classad.clock import Until, Watch
from evrouter.classad.job import JobId
from evrouter.concurrency import Tasks, paced
from evrouter.engine.work_queue import WorkQueue
from evrouter.routes.configuration import Context

# Timers that fall this close together share one wake-up.
_TICK = 0.05
_FURTHEST = 1 << 30


class Timers:
    def __init__(self, work: WorkQueue) -> None:
        self._work = work
        self._tick_of: dict[JobId, int] = {}
        self._ticks: dict[int, tuple[set[JobId], asyncio.TimerHandle]] = {}
        self._watches_of: dict[JobId, frozenset[Watch]] = {}
        self._watchers: dict[Watch, set[JobId]] = {}
        self._checks = Tasks()
        self._offset = time.time() - time.monotonic()

    def __len__(self) -> int:
        return len(self._tick_of) + len(self._watchers)

    def wake(self, job: JobId, until: Until) -> None:
        """It replaces what the job had."""
        if (tick := self._tick_of.pop(job, None)) is not None:
            jobs, handle = self._ticks[tick]
            jobs.remove(job)
            if not jobs:
                handle.cancel()
                del self._ticks[tick]
        for watch in self._watches_of.pop(job, ()):
            self._watchers[watch].remove(job)
            if not self._watchers[watch]:
                del self._watchers[watch]
        if until.time < math.inf:
            loop = asyncio.get_running_loop()
            seconds = min(until.time - time.time(), _FURTHEST)
            tick = self._tick_of[job] = math.ceil((loop.time() + seconds) / _TICK)
            if tick not in self._ticks:
                self._ticks[tick] = (set(), loop.call_at(tick * _TICK, self._fire, tick))
            self._ticks[tick][0].add(job)
        if until.watches:
            self._watches_of[job] = until.watches
            for watch in until.watches:
                self._watchers.setdefault(watch, set()).add(job)

    def wake_in(self, job: JobId, seconds: float) -> None:
        self.wake(job, Until(time.time() + seconds))

    async def check(self, run: Callable[[str, Callable[[Context], bool]], Awaitable[bool]]) -> None:
        """Call once a period. `run` runs a task for an owner."""
        before, self._offset = self._offset, time.time() - time.monotonic()
        if abs(self._offset - before) > 1:  # the clock has been set
            async for job in paced(list(self._tick_of)):
                self._work.mark(job)

        async def check_all(owner: str, watches: list[Watch]) -> None:
            for start in range(0, len(watches), 100):
                some = watches[start : start + 100]
                checks = (run(owner, partial(_has_changed, watch)) for watch in some)
                results = await asyncio.gather(*checks, return_exceptions=True)
                for watch in itertools.compress(some, results):
                    async for job in paced(list(self._watchers.get(watch, ()))):
                        self._work.mark(job)

        # A watch may be several owners', and must not wait behind the costly ones of the first.
        groups = defaultdict[tuple[str, bool], list[Watch]](list)
        async for watch, jobs in paced(list(self._watchers.items())):
            for job in itertools.islice(jobs, 1):
                groups[self._work.owner_of(job), len(jobs) > 1 and watch.is_quick].append(watch)
        for group, watches in groups.items():
            if group not in self._checks:
                self._checks.start(check_all(group[0], watches), group)

    def _fire(self, tick: int) -> None:
        for job in self._ticks.pop(tick)[0]:
            del self._tick_of[job]
            self._work.mark(job)


def _has_changed(watch: Watch, context: Context) -> bool:
    return watch.has_changed(context.evaluator)
