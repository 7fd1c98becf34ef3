"""Turn changes in the queues into looks at jobs."""

import asyncio
import itertools
import time
from collections.abc import Callable

from evrouter.ads.ad import Ad
from evrouter.ads.job import JobId
from evrouter.concurrency.pacing import SLICE, paced
from evrouter.daemon.tracking.copies import Copies
from evrouter.daemon.tracking.places import Places
from evrouter.daemon.tracking.queues import Queues
from evrouter.daemon.tracking.work_queue import WorkQueue


class Dispatch:
    def __init__(self, queues: Queues, copies: Copies, work: WorkQueue, places: Places) -> None:
        self._queues, self._copies, self._work, self._places = queues, copies, work, places
        self._sources = [work.take, work.turns.next_in_line]
        self._rounds = 0

    async def start(self, adopt: Callable[[JobId, str], None]) -> None:
        """Call once the queues are loaded. Every existing pair gets its place before a new job."""
        source, destination = self._queues.source, self._queues.destination
        source.changes.on_change = self._work.mark
        source.changes.on_leave = lambda job, _: self._work.mark(job)
        destination.changes.on_change = self._destination_changed
        destination.changes.on_leave = self._destination_left
        source.on_reload = destination.on_reload = self._reloaded
        await self._reloaded()
        async for link in paced(self._copies.links()):
            adopt(link.original, link.route)

    async def run(self, look: Callable[[JobId], None]) -> None:
        while True:
            self._rounds += 1
            deadline = time.monotonic() + SLICE
            while job := self._next_job():
                look(job)
                if time.monotonic() > deadline:
                    await asyncio.sleep(0)
                    break
            else:
                await self._work.wait()

    async def takes_a_turn(self) -> None:
        """Return once `run` has shown that it is not stuck."""
        rounds = self._rounds
        self._work.wake()
        while self._rounds == rounds:
            await asyncio.sleep(0.01)

    def look_at_all(self) -> None:
        pairs = list(self._places.held)
        self._work.sweep(itertools.chain(pairs, self._queues.source.changes.store.jobs()))

    def _next_job(self) -> JobId | None:
        """Jobs that have waited for a place come first. The other two kinds alternate."""
        self._sources.reverse()
        return self._places.next_in_line() or self._sources[0]() or self._sources[1]()

    async def _reloaded(self) -> None:
        await self._copies.link_all()
        self.look_at_all()

    def _destination_changed(self, job: JobId) -> None:
        self._mark(job, self._copies.changed(job))

    def _destination_left(self, job: JobId, last_ad: Ad) -> None:
        self._mark(job, self._copies.left(job, last_ad))

    def _mark(self, job: JobId, its_original: JobId | None) -> None:
        if its_original:
            self._work.mark(its_original)
        elif self._queues.source is self._queues.destination:
            self._work.mark(job)
