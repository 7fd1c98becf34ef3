"""The jobs that count against each route's limits, and those that wait for room."""

import asyncio
import itertools
import sys
import time
from collections import Counter, OrderedDict, defaultdict
from typing import NamedTuple

from evrouter.classad.clock import FOR_EVER
from evrouter.classad.job import JobId, Status, owner_of, status_of
from evrouter.concurrency import FairQueue
from evrouter.engine.timers import Timers
from evrouter.engine.work_queue import WorkQueue
from evrouter.lifecycle.pair import COUNTS_AS_IDLE, Pair, PairStatus
from evrouter.lifecycle.states import ROUTE_FAILURES, SUCCESSES, Outcome, Routing
from evrouter.routes.configuration import Configuration, Context
from evrouter.routes.limits import WAITING, Limits, Reason
from evrouter.routes.pauses import Pause
from evrouter.routes.plan import NO_MATCH, Match, choose
from evrouter.routes.route import Route
from evrouter.state.edit_journal import EditJournal

# Of one owner's jobs that wait for a route: the highest JobPrio first, then the longest waiting.
Rank = tuple[int, int, JobId]


_NOT_STARTED = (PairStatus.SUBMITTING, PairStatus.IDLE)
_STARTED = (PairStatus.RUNNING, PairStatus.FINISHING)
_NO_OFFER = (JobId(0, 0), NO_MATCH)


class Routed(NamedTuple):
    route: str
    status: PairStatus
    owner: str
    is_limited: bool = True


class Waiting(NamedTuple):
    reason: Reason
    owner: str
    match: Match
    rank: Rank
    route: str  # the first that it waits for, or empty
    queued_on: tuple[str, ...]  # the routes that are offered it when they have room, in lower case


class Capacity:
    def __init__(
        self,
        configuration: Configuration,
        limits: Limits,
        work: WorkQueue,
        timers: Timers,
        edits: EditJournal,
    ) -> None:
        self._timers, self._edits = timers, edits
        self._configuration, self.limits, self._work = configuration, limits, work
        self.routed: dict[JobId, Routed] = {}
        self.counts: Counter[tuple[str, PairStatus]] = Counter()  # by lower-case route name
        self.waiting: dict[JobId, Waiting] = {}
        self.idle_since: dict[Reason, dict[JobId, float]] = {reason: {} for reason in WAITING}
        self._arrivals = itertools.count()
        self._queues: defaultdict[str, FairQueue[Rank]] = defaultdict(FairQueue)
        self._may_have_room: OrderedDict[str, None] = OrderedDict()
        self._offer = _NO_OFFER
        self.waiting_counts: Counter[tuple[str, Reason]] = Counter()  # by route
        self._idle_edited: dict[JobId, tuple[str, ...]] = {}  # with the routes that count each
        self._paying_off: set[str] = set()  # routes with a timer for MaxJobsPerMinute
        self._charged: dict[JobId, Pause] = {}  # jobs under way that count as a route's first
        self._recalled_at: dict[str | None, float] = {}  # by lower-case route name; None is all

    def choose(self, pair: Pair, found: Match, context: Context) -> Route | None:
        """A route with room. The caller must `count` the job on it before the next choice."""
        job, (route, obstacle) = pair.id, choose(pair.id, found, self.limits, context)
        before = self._stop_waiting(job)
        self._timers.wake(job, found.until if obstacle else FOR_EVER)
        if route and not obstacle:
            self._take(job, route)
            return route
        reason = obstacle and obstacle.reason
        # Without a source constraint, most jobs in a queue are not meant for any route.
        is_meant = context.table.source_constraint and job not in self._edits.jobs
        if reason in WAITING and (reason is not Reason.NO_ROUTE or is_meant):
            ad = pair.either
            rank = (-found.priority, before.rank[1] if before else next(self._arrivals), job)
            names = () if found.obstacle else found.routes
            queues = tuple(sys.intern(n.lower()) for n in names if self.limits.paused.admit(n, job))
            owner, first = sys.intern(owner_of(ad)), route.name if route else ""
            self.waiting[job] = Waiting(reason, owner, found, rank, first, queues)
            self.waiting_counts[first, reason] += 1
            since = ad.integer("EnteredCurrentStatus") or context.now
            self.idle_since[reason][job] = min(since, context.now)
            for name in queues:
                self._queues[name].add(owner, rank)
        return None

    def count(self, pair: Pair, route: str, status: PairStatus) -> None:
        old = self.routed.get(pair.id)
        if old is None or old[:2] != (route, status):
            if old and old.status in _NOT_STARTED and status in _STARTED:
                self.limits.usage(route).started += 1
            self.release(pair.id)
            self._stop_waiting(pair.id)
            owner = sys.intern(owner_of(pair.either))
            self.routed[pair.id] = Routed(route, status, owner, old is None or old.is_limited)
            self._add(self.routed[pair.id], +1)

    def exempt(self, job: JobId) -> None:
        """From now on the pair counts against no limit."""
        if old := self.routed.get(job):
            self.release(job)
            self.routed[job] = old._replace(is_limited=False)
            self._add(self.routed[job], +1)

    def release(self, job: JobId) -> None:
        if old := self.routed.pop(job, None):
            self._add(old, -1)
            if self._configuration.settings.max_jobs is not None:
                self.reconsider()
            else:
                self._reconsider(old.route)

    def count_edited(self, pair: Pair, about_to: str | None = None) -> None:
        """Count an idle job on the routes that have edited it, and on one that is about to."""
        job, ad = pair.id, pair.original
        if about_to or job in self._edits.jobs or job in self._idle_edited:
            routes = self._edits.routes_of(job, ad) | ({about_to.lower()} if about_to else set())
            before = self._idle_edited.pop(job, ())
            now = tuple(map(sys.intern, routes)) if ad and status_of(ad) == Status.IDLE else ()
            if now:
                self._idle_edited[job] = now
            for name in set(before).symmetric_difference(now):
                self.limits.usage(name).idle_edited += 1 if name in now else -1
                self._reconsider(name)

    def settle(self, job: JobId, route: str, *, was_used: bool) -> None:
        """A job that its route has left as it was counts neither for the rate nor as a first."""
        pause = self._charged.pop(job, None)
        if not was_used:
            if pause and pause.first is not None:
                pause.first += 1
            usage = self.limits.usage(route)
            usage.recent = max(usage.recent - 1, 0)
            self._reconsider(route)
        if pause and pause.first == 0 and not self._charged:
            self._work.sweep()  # so that waiting jobs get their new reason

    def recall(self, route: str | None) -> None:
        """A route, or each, is to write no more of the jobs that it has been given so far."""
        self._recalled_at[route and route.lower()] = time.monotonic()

    def is_recalled(self, state: Routing) -> bool:
        keys = (None, state.route.lower())
        return any(state.since <= self._recalled_at.get(key, 0) for key in keys)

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
        self.waiting = {
            job: each._replace(match=NO_MATCH, queued_on=()) for job, each in self.waiting.items()
        }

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

    def _take(self, job: JobId, route: Route) -> None:
        if (pause := self.limits.paused.of(route.name)) and pause.first:
            self._charged[job] = pause
        self.limits.take(route)
        if route.max_jobs_per_minute and route.name.lower() not in self._paying_off:
            self._pay_off(route.name.lower(), 0)

    def _pay_off(self, name: str, jobs: float) -> None:
        route, usage = self._configuration.table.route(name), self.limits.usage(name)
        rate = route and route.max_jobs_per_minute
        usage.recent = max(usage.recent - jobs, 0) if rate else 0
        self._paying_off.discard(name)
        if rate and usage.recent:
            self._paying_off.add(name)
            asyncio.get_running_loop().call_later(1, self._pay_off, name, rate / 60)
        self._reconsider(name)

    def _reconsider(self, route: str) -> None:
        if self._queues.get(route.lower()):
            self._may_have_room[route.lower()] = None
            self._work.wake()

    def _add(self, routed: Routed, change: int) -> None:
        self.counts[routed.route.lower(), routed.status] += change
        if routed.is_limited:
            self.limits.count(routed.route, change, idle=routed.status in COUNTS_AS_IDLE)

    def _stop_waiting(self, job: JobId) -> Waiting | None:
        if old := self.waiting.pop(job, None):
            del self.idle_since[old.reason][job]
            self.waiting_counts[old.route, old.reason] -= 1
            for name in old.queued_on:
                self._queues[name].remove(old.owner, old.rank)
        return old
