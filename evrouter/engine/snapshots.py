"""What commands and metrics may know of a running router. Nothing here changes it."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from evrouter.classad.ad import Ad, decode
from evrouter.classad.clock import FOR_EVER
from evrouter.classad.job import JobId
from evrouter.config.settings import Settings
from evrouter.engine.capacity import Routed, Waiting
from evrouter.engine.orphans import Orphans
from evrouter.engine.parts import Parts
from evrouter.engine.reconciler import Reconciler
from evrouter.lifecycle.pair import PairStatus
from evrouter.queue.mirror import QueueMirror
from evrouter.queue.queries import any_of
from evrouter.queue.store import JobStore
from evrouter.routes.limits import Limits, Reason
from evrouter.routes.table import RouteTable


class ScheddSnapshot(NamedTuple):
    name: str
    problem: str | None
    refuses_submits: bool
    # For each log that is configured: the bytes not yet read, or None if it is not followed.
    lag: dict[str, int | None]


class RouterSnapshot(NamedTuple):
    settings: Settings
    table: RouteTable
    limits: Limits
    pairs: Counter[tuple[str, PairStatus]]  # by lower-case route name
    waiting: dict[Reason, tuple[int, float]]  # how many jobs, and the seconds of the oldest
    waiting_by_route: Counter[tuple[str, Reason]]
    schedds: list[ScheddSnapshot]
    jobs_due: int
    backlog_seconds: float
    timers: int
    steps_under_way: int
    stuck: list[JobId]


class Snapshots:
    def __init__(self, parts: Parts, reconciler: Reconciler, orphans: Orphans) -> None:
        self._parts, self._reconciler, self._orphans = parts, reconciler, orphans
        self.of_job = reconciler.snapshot
        self.one_schedd = parts.queues.source is parts.queues.destination

    def of_router(self) -> RouterSnapshot:
        """Safe to call from another thread."""
        parts, now = self._parts, time.time()
        settings, capacity = parts.configuration.settings, parts.capacity
        under_way, stuck = self._reconciler.progress(settings.stuck_after)
        return RouterSnapshot(
            settings,
            parts.configuration.table,
            capacity.limits.copy(),
            +Counter(dict(capacity.counts)),
            {
                reason: (len(jobs), max(now - min(jobs.values(), default=now), 0))
                for reason, jobs in capacity.idle_since.items()
            },
            +Counter(dict(capacity.waiting_counts)),
            [self._of_schedd(mirror) for mirror in parts.queues.mirrors],
            len(parts.work),
            parts.work.backlog_seconds,
            len(parts.timers),
            under_way,
            stuck + self._orphans.stuck(settings.stuck_after),
        )

    def routed(self) -> Iterator[tuple[JobId, Routed, JobId | None]]:
        """Each with its copy."""
        for job, routed in self._parts.capacity.routed.copy().items():
            yield job, routed, self._parts.pairs.copy_of(job)

    def waiting(self) -> Iterator[tuple[JobId, Waiting, float]]:
        """Each with the time since which it is idle."""
        capacity = self._parts.capacity
        for job, waiting in capacity.waiting.copy().items():
            if since := capacity.idle_since[waiting.reason].get(job):
                yield job, waiting, since

    def oldest_unmatched(self) -> float:
        """The seconds of the oldest job with no route, unless a route may take it in time."""
        capacity, now = self._parts.capacity, time.time()
        ages = (
            now - since
            for job, since in capacity.idle_since[Reason.NO_ROUTE].copy().items()
            if (waiting := capacity.waiting.get(job)) and waiting.match.until == FOR_EVER
        )
        return max(ages, default=0)

    def original_of(self, copy: JobId) -> JobId | None:
        return self._parts.pairs.original_of.get(copy)

    async def read_job(self, job: JobId) -> Ad | None:
        """As the source schedd has it now. Raises EvrouterError."""
        source = self._parts.queues.source
        await source.catch_up(job)
        if job in source.store or source.follows_log:
            return source.store.get(job)
        # Without the queue log, the mirror has only idle jobs and the router's own.
        store = JobStore()
        for found, packed in await source.link.query(any_of([job])):
            store.replace(found, decode(packed))
        return store.get(job)

    def _of_schedd(self, mirror: QueueMirror) -> ScheddSnapshot:
        lag: dict[str, int | None] = {}
        if mirror.link.settings.queue_log:
            lag["queue"] = None if mirror.problem else mirror.unread_bytes
        if feed := self._parts.queues.event_feeds.get(mirror):
            lag["event"] = None if feed.problem else feed.unread_bytes
        return ScheddSnapshot(mirror.label, mirror.link.problem, bool(mirror.link.refusal), lag)
