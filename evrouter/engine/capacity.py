"""The jobs that count against each route's limits, and those that wait for room."""

import itertools
import sys
from collections import Counter, OrderedDict, defaultdict
from typing import NamedTuple

from evrouter.classad.clock import FOR_EVER
from evrouter.classad.job import JobId, owner_of
from evrouter.concurrency import FairQueue
from evrouter.engine.timers import Timers
from evrouter.engine.work_queue import WorkQueue
from evrouter.lifecycle.pair import COUNTS_AS_IDLE, Pair, PairStatus
from evrouter.lifecycle.states import ROUTE_FAILURES, SUCCESSES, Outcome
from evrouter.routes.configuration import Configuration, Context
from evrouter.routes.limits import WAITING, Limits, Reason
from evrouter.routes.plan import NO_MATCH, Match, choose
from evrouter.routes.route import Route

# Of one owner's jobs that wait for a route: the highest JobPrio first, then the longest waiting.
Rank = tuple[int, int, JobId]


_NO_OFFER = (JobId(0, 0), NO_MATCH)


class Routed(NamedTuple):
    route: str
    status: PairStatus
    owner: str


class Waiting(NamedTuple):
    reason: Reason
    owner: str
    match: Match
    rank: Rank


class Capacity:
    def __init__(
        self, configuration: Configuration, limits: Limits, work: WorkQueue, timers: Timers
    ) -> None:
        self._timers = timers
        self._configuration, self.limits, self._work = configuration, limits, work
        self.routed: dict[JobId, Routed] = {}
        self.counts: Counter[tuple[str, PairStatus]] = Counter()  # by lower-case route name
        self.waiting: dict[JobId, Waiting] = {}
        self.idle_since: dict[Reason, dict[JobId, float]] = {reason: {} for reason in WAITING}
        self._arrivals = itertools.count()
        self._queues: defaultdict[str, FairQueue[Rank]] = defaultdict(FairQueue)
        self._may_have_room: OrderedDict[str, None] = OrderedDict()
        self._offer = _NO_OFFER

    def choose(self, pair: Pair, found: Match, context: Context) -> Route | None:
        """A route with room. The caller must `count` the job on it before the next choice."""
        job, (route, obstacle) = pair.id, choose(found, self.limits, context)
        before = self._stop_waiting(job)
        self._timers.wake(job, found.until if obstacle else FOR_EVER)
        if route and not obstacle:
            self.limits.chosen += 1
            self.limits.usage(route.name).throttle.routed += 1
            return route
        reason = obstacle and obstacle.reason
        # Without a source constraint, most jobs in a queue are not meant for any route.
        if reason in WAITING and (reason is not Reason.NO_ROUTE or context.table.source_constraint):
            ad = pair.either
            rank = (-found.priority, before.rank[1] if before else next(self._arrivals), job)
            waiting = self.waiting[job] = Waiting(reason, sys.intern(owner_of(ad)), found, rank)
            since = ad.integer("EnteredCurrentStatus") or context.now
            self.idle_since[reason][job] = min(since, context.now)
            for name in () if found.obstacle else found.routes:
                self._queues[name.lower()].add(waiting.owner, rank)
        return None

    def count(self, pair: Pair, route: str, status: PairStatus) -> None:
        old = self.routed.get(pair.id)
        if old is None or old[:2] != (route, status):
            self.release(pair.id)
            self._stop_waiting(pair.id)
            self.routed[pair.id] = Routed(route, status, sys.intern(owner_of(pair.either)))
            self._add(route, status, +1)

    def release(self, job: JobId) -> None:
        if old := self.routed.pop(job, None):
            self._add(old.route, old.status, -1)
            if self._configuration.settings.max_jobs is not None:
                self.reconsider()
            elif self._queues.get(old.route.lower()):
                self._may_have_room[old.route.lower()] = None
                self._work.wake()

    def ended(self, route: str, outcome: Outcome) -> None:
        if self._configuration.table.route(route):
            throttle = self.limits.usage(route).throttle
            throttle.succeeded += outcome in SUCCESSES
            throttle.failed += outcome in ROUTE_FAILURES

    def end_throttle_interval(self) -> None:
        seconds = self._configuration.settings.throttle_interval
        for route in self._configuration.table.routes:
            usage = self.limits.usage(route.name)
            usage.throttle.end_interval(seconds, route.failure_rate_threshold, usage.jobs)
        self.reconsider()

    def reconsider(self) -> None:
        """Call when any route may have gained room."""
        self._may_have_room.update((name, None) for name, queue in self._queues.items() if queue)
        self._work.wake()

    def forget_matches(self) -> None:
        """Call when the routes have changed. Each job must then be looked at again."""
        self._queues.clear()
        self.waiting = {job: each._replace(match=NO_MATCH) for job, each in self.waiting.items()}

    def next_job(self) -> JobId | None:
        """A waiting job for which there is room. Routes take turns."""
        settings, table = self._configuration.settings, self._configuration.table
        while self._may_have_room:
            name, _ = self._may_have_room.popitem(last=False)
            route, queue = table.route(name), self._queues.get(name)
            if route and queue and not self.limits.blocker(route, settings):
                self._may_have_room[name] = None
                *_, job = queue.peek()
                self._offer = (job, self.waiting[job].match)
                self._stop_waiting(job)
                return job
        return None

    def known_match(self, pair: Pair, now: float) -> Match | None:
        """Of the job that `next_job` has just given, so that it need not be matched again."""
        (job, found), self._offer = self._offer, _NO_OFFER
        is_current = job == pair.id and now < found.until.time and found.basis.fits(pair.either)
        return found if is_current and pair.original else None

    def _add(self, route: str, status: PairStatus, change: int) -> None:
        self.counts[route.lower(), status] += change
        self.limits.count(route, change, idle=status in COUNTS_AS_IDLE)

    def _stop_waiting(self, job: JobId) -> Waiting | None:
        if old := self.waiting.pop(job, None):
            del self.idle_since[old.reason][job]
            for name in () if old.match.obstacle else old.match.routes:
                self._queues[name.lower()].remove(old.owner, old.rank)
        return old
