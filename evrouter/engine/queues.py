"""The source queue, which has the originals, and the destination queue, which has the copies."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, quote
from evrouter.classad.job import JobId
from evrouter.concurrency import shared
from evrouter.config.schedds import ScheddSettings
from evrouter.config.settings import Settings
from evrouter.engine.evaluations import Evaluations
from evrouter.engine.pairs import Pairs
from evrouter.engine.work_queue import WorkQueue
from evrouter.errors import CallError
from evrouter.queue.event_feed import EventFeed
from evrouter.queue.mirror import QueueMirror
from evrouter.queue.queries import Selection
from evrouter.queue.store import JobStore, Listener
from evrouter.routes.inheritance import is_editable
from evrouter.schedd.link import ScheddLink, UnreachableError
from evrouter.telemetry.metrics import Metrics
from evrouter.workers.pool import Workers

# An audit scans the queue, and one job that keeps failing must not keep the schedd at that.
_BETWEEN_AUDITS = 60


class Marker(Listener):
    """Turns the changes in a queue into looks at jobs."""

    def __init__(
        self,
        pairs: Pairs,
        routed: Collection[JobId],
        work: WorkQueue,
        evaluations: Evaluations,
        store: JobStore,
    ) -> None:
        self._pairs, self._routed, self._work, self._evaluations = pairs, routed, work, evaluations
        self._has_originals, self._has_copies = store is pairs.originals, store is pairs.copies

    def reads(self, lines: str, job: JobId | None) -> bool:
        of_pair = job is None or job in self._routed or job in self._pairs.original_of
        names = [line.partition(" ")[0].lower() for line in lines.split("\n") if line]
        is_routed = bool(self._routed) if job is None else job in self._routed
        if self._has_originals and is_routed and any(map(is_editable, names)):
            return True
        return self._evaluations.reads(names, of_pair=of_pair)

    def changed(self, job: JobId) -> None:
        self._mark(job, self._pairs.changed(job) if self._has_copies else None)

    def left(self, job: JobId, last_ad: Ad) -> None:
        self._mark(job, self._pairs.left(job, last_ad) if self._has_copies else None)

    async def reloaded(self) -> None:
        await self._pairs.link_all()
        self._work.sweep()

    def _mark(self, job: JobId, its_original: JobId | None) -> None:
        if its_original:
            self._work.mark(its_original)
        # A user can make a routed original look like another job's copy.
        if self._has_originals and (not its_original or job in self._routed):
            self._work.mark(job)


class Queues:
    def __init__(
        self,
        settings: Settings,
        pairs: Pairs,
        originals: Sequence[Collection[JobId]],
        listener_for: Callable[[JobStore], Listener],
        workers: Workers,
        metrics: Metrics,
        *,
        read_only: bool,
    ) -> None:
        """`originals` are live collections of the jobs to follow, whatever their status."""

        def mirror(schedd: ScheddSettings, selection: Selection, store: JobStore) -> QueueMirror:
            link = ScheddLink(schedd, workers, read_only=read_only)
            return QueueMirror(link, selection, store, listener_for(store), metrics)

        name, followed = quote(settings.name), (pairs.original_of, pairs.expected)
        half_claimed = f'{attr.MANAGED} =?= "External" && {attr.CLAIMANT} =?= {name}'
        ours, copies = (
            f"{attr.MANAGER} =?= {name} || {half_claimed}",
            f"{attr.ROUTED_BY} =?= {name}",
        )
        if pairs.originals is pairs.copies:
            ours = f"{ours} || {copies}"
            selection = Selection(ours, f"JobStatus == 1 || {ours}", (*originals, *followed))
            self.source = self.destination = mirror(settings.source, selection, pairs.originals)
        else:
            selection = Selection(ours, f"JobStatus == 1 || {ours}", originals)
            self.source = mirror(settings.source, selection, pairs.originals)
            selection = Selection(copies, copies, followed)
            self.destination = mirror(settings.destination, selection, pairs.copies)
        self.mirrors = list(dict.fromkeys((self.source, self.destination)))
        self.event_feeds = {
            each: EventFeed(
                path, each, pairs.original_of if each is self.destination else {}, metrics
            )
            for each in self.mirrors
            if (path := each.link.settings.event_log)
        }
        self._recoveries = {m: shared(partial(self._recover, m)) for m in self.mirrors}
        self._next_audit = dict.fromkeys(self.mirrors, 0.0)

    async def load(self) -> None:
        for mirror in self.mirrors:
            await mirror.link.start()
        for mirror in self.mirrors:
            while True:
                with contextlib.suppress(UnreachableError):
                    await mirror.load()
                    break
                await mirror.link.reconnected()

    async def follow(self, settings: Callable[[], Settings]) -> None:
        await asyncio.gather(
            *(mirror.follow_log() for mirror in self.mirrors),
            *(mirror.link.watch() for mirror in self.mirrors),
            *(mirror.safety_net(settings) for mirror in self.mirrors),
            *(feed.run() for feed in self.event_feeds.values()),
        )

    def problems(self) -> list[str]:
        """What keeps the router from using a queue as it should, in words."""
        links = [f"{m.label}: {m.link.problem}" for m in self.mirrors if m.link.problem]
        if refusal := self.destination.link.refusal:
            links.append(f"{self.destination.label} refuses every submit: {refusal}")
        followers: list[QueueMirror | EventFeed] = [*self.mirrors, *self.event_feeds.values()]
        return links + [each.problem for each in followers if each.problem]

    async def recovered(self, *, source_only: bool = False, in_doubt: bool = True) -> None:
        """Return once the schedds answer, and whatever a call that is in doubt did is mirrored."""
        for mirror in self.mirrors[: 1 if source_only else None]:
            await (self._recoveries[mirror](None) if in_doubt else mirror.link.reconnected())

    async def _recover(self, mirror: QueueMirror, _: list[None]) -> None:
        if audit := time.monotonic() > self._next_audit[mirror]:
            self._next_audit[mirror] = time.monotonic() + _BETWEEN_AUDITS
        while True:
            await mirror.link.reconnected()
            with contextlib.suppress(UnreachableError, CallError):
                await mirror.catch_up()
                if audit:
                    await mirror.audit()
                return
            await asyncio.sleep(1)
