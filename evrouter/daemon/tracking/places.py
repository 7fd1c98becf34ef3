"""Who holds a place on each route, and who is waiting for one."""

import os
import time
from collections import Counter, OrderedDict, defaultdict

from evrouter.ads.ad import Ad
from evrouter.ads.job import JobId
from evrouter.daemon.configuration import Configuration
from evrouter.daemon.tracking.work_queue import WorkQueue
from evrouter.pairs.admission import assess
from evrouter.pairs.pair import owner_of
from evrouter.pairs.setbacks import failed_routes
from evrouter.pairs.states import COUNTS_AS_IDLE, State
from evrouter.processes.accounts import own_account
from evrouter.routes.candidate import why_not_candidate
from evrouter.routes.limits import Limits, Reason
from evrouter.routes.route import Route


class Places:
    def __init__(self, configuration: Configuration, work: WorkQueue) -> None:
        self._configuration, self._work = configuration, work
        self.limits = Limits()
        # Without root, only this account's jobs are routed.
        self.only_account = None if os.geteuid() == 0 else own_account().name
        self.held: dict[JobId, tuple[str, State]] = {}
        self.counts: Counter[tuple[str, State]] = Counter()  # by lower-case route name
        # For each reason, the time since which each job has been idle.
        self.waiting: dict[Reason, dict[JobId, float]] = {reason: {} for reason in Reason}
        self.reason_of: dict[JobId, Reason] = {}
        self._lines: defaultdict[str, OrderedDict[JobId, None]] = defaultdict(OrderedDict)
        self._may_have_room: OrderedDict[str, None] = OrderedDict()

    def choose(self, job: JobId, ad: Ad | None) -> Route | None:
        """A route for the job. The caller must take a place on it before the next choice."""
        settings, table = self._configuration.settings, self._configuration.table
        if (
            ad is None
            or why_not_candidate(ad, settings.name)
            or (self.only_account and owner_of(ad) != self.only_account)
        ):
            self._stop_waiting(job)
            return None
        now = time.time()
        found = assess(ad, table, settings, self.limits, now)
        if found.open_routes:
            self._stop_waiting(job)
            route = self.limits.pick(
                found.open_routes, failed_routes(ad), round_robin=settings.round_robin
            )
            self.limits.usage(route.name).throttle.routed += 1
            return route
        if found.look_again_in is not None:
            self._work.mark_in(found.look_again_in, job)
        if found.reason is None:
            self._stop_waiting(job)
            return None
        self.waiting[self.reason_of.get(job, found.reason)].pop(job, None)
        self.reason_of[job] = found.reason
        self.waiting[found.reason][job] = min(ad.integer("EnteredCurrentStatus") or now, now)
        for name in found.blocked:
            self._lines[name.lower()].setdefault(job)
        return None

    def hold(self, job: JobId, route: str, state: State) -> None:
        if self.held.get(job) != (route, state):
            self.release(job)
            self.held[job] = (route, state)
            self._count(route, state, +1)

    def release(self, job: JobId) -> None:
        if place := self.held.pop(job, None):
            self._count(*place, -1)
            if self._configuration.settings.max_jobs is not None:
                self.reconsider()
            elif self._lines.get(place[0].lower()):
                self._may_have_room[place[0].lower()] = None

    def reconsider(self) -> None:
        """Call when any route may have gained room."""
        self._may_have_room.update((name, None) for name, line in self._lines.items() if line)
        self._work.wake()

    def next_in_line(self) -> JobId | None:
        """A waiting job for which there is room. Routes take turns."""
        while self._may_have_room:
            name, _ = self._may_have_room.popitem(last=False)
            route = self._configuration.table.route(name)
            if route is None:
                self._lines.pop(name, None)
            elif self._lines[name] and not self.limits.blocker(
                route, self._configuration.settings.max_jobs
            ):
                self._may_have_room[name] = None
                return self._lines[name].popitem(last=False)[0]
        return None

    def _count(self, route: str, state: State, change: int) -> None:
        self.counts[route.lower(), state] += change
        self.limits.count(route, change, idle=state in COUNTS_AS_IDLE)

    def _stop_waiting(self, job: JobId) -> None:
        if reason := self.reason_of.pop(job, None):
            del self.waiting[reason][job]
            for line in self._lines.values():
                line.pop(job, None)
