"""How full each route is, and how far its failures have slowed it."""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum

from evrouter.classad.job import JobId
from evrouter.config.settings import Settings
from evrouter.routes.pauses import Pauses
from evrouter.routes.route import Route

# A throttle that has grown to this many times the tolerated failures is lifted.
_LIFT_FACTOR = 10_000


@dataclass
class Throttle:
    """Counts one interval's jobs. The allowance follows the same curve as the stock router's."""

    allowance: float | None = None  # new jobs in an interval; None is no limit
    routed: int = 0
    succeeded: int = 0
    failed: int = 0

    @property
    def exhausted(self) -> bool:
        return self.allowance is not None and self.routed >= self.allowance

    def end_interval(self, seconds: float, failures_per_second: float, live_jobs: int) -> None:
        tolerated = failures_per_second * seconds
        if self.failed > tolerated:
            # As many jobs as would give the tolerated number of failures, at the share just seen.
            share = self.failed / (self.failed + self.succeeded + live_jobs)
            self.allowance = max(tolerated / share, 1)
        elif self.allowance is not None:
            score = 3 * self.succeeded - 2 * self.failed
            growth = 2 + (score / (self.succeeded + self.failed) if score > 0 else score)
            self.allowance *= max(growth, 1)
            if self.allowance > tolerated * _LIFT_FACTOR:
                self.allowance = None
        self.routed = self.succeeded = self.failed = 0


class Reason(StrEnum):
    """Why a job has no route. `explain` shows the values."""

    SPOOLING = "spooling"
    HELD = "held"
    NOT_CANDIDATE = "not_candidate"
    OTHER_ACCOUNT = "other_account"
    SOURCE_CONSTRAINT = "source_constraint"
    NO_ROUTE = "no_route"
    MAX_JOBS = "max_jobs"
    MAX_IDLE_JOBS = "max_idle_jobs"
    ROUTER_MAX_JOBS = "router_max_jobs"
    THROTTLED = "throttled"
    PAUSED = "paused"
    COOLING_DOWN = "cooling_down"
    UNCLAIMABLE = "unclaimable"
    SCHEDD_DOWN = "schedd_down"
    MAX_IDLE_EDITED_JOBS = "max_idle_edited_jobs"
    MAX_JOBS_PER_MINUTE = "max_jobs_per_minute"
    OUTSIDE_SHARE = "outside_share"
    TAKEN_BACK = "taken_back"


# With these a job counts as waiting, and with the others it is not meant for this router.
# They are the `reason` label of metrics.
WAITING = tuple(Reason)[tuple(Reason).index(Reason.NO_ROUTE) :]


@dataclass
class Usage:
    jobs: int = 0
    idle: int = 0
    idle_edited: int = 0
    recent: float = 0  # jobs that count against MaxJobsPerMinute; they are paid off with time
    started: int = 0  # copies that have gone from idle to running
    throttle: Throttle = field(default_factory=Throttle)


@dataclass
class Limits:
    """Kept by lower-case route name, so that it outlasts a reload and a deleted route."""

    total: int = 0
    paused: Pauses = field(default_factory=Pauses)
    routes: dict[str, Usage] = field(default_factory=dict)
    chosen: int = 0  # how many jobs have been given a route, for the round robin
    destination_is_down: bool = False  # of a second schedd

    def usage(self, route: str) -> Usage:
        return self.routes.get(route.lower()) or self.routes.setdefault(route.lower(), Usage())

    def count(self, route: str, change: int, *, idle: bool) -> None:
        usage = self.usage(route)
        self.total += change
        usage.jobs += change
        usage.idle += change * idle

    def take(self, route: Route) -> None:
        """The route is given a job."""
        usage, pause = self.usage(route.name), self.paused.of(route.name)
        self.chosen += 1
        usage.throttle.routed += 1
        usage.recent += route.max_jobs_per_minute is not None
        if pause and pause.first:
            pause.first -= 1

    def copy(self) -> "Limits":
        usages = list(self.routes.items())
        routes = {name: replace(each, throttle=replace(each.throttle)) for name, each in usages}
        return replace(self, paused=self.paused.copy(), routes=routes)

    def blocker(self, route: Route, settings: Settings) -> Reason | None:
        usage = self.usage(route.name)
        if (pause := self.paused.of(route.name)) and pause.is_whole:
            return Reason.PAUSED
        if self.destination_is_down and not route.only_edits:
            return Reason.SCHEDD_DOWN
        if usage.throttle.exhausted:
            return Reason.THROTTLED
        if usage.jobs >= route.max_jobs:
            return Reason.MAX_JOBS
        if 0 <= route.max_idle_jobs <= usage.idle:
            return Reason.MAX_IDLE_JOBS
        if usage.idle_edited >= route.max_idle_edited_jobs:
            return Reason.MAX_IDLE_EDITED_JOBS
        # At most a second's worth at once, so that jobs are spread over the minute.
        if (rate := route.max_jobs_per_minute) is not None and usage.recent >= rate / 60:
            return Reason.MAX_JOBS_PER_MINUTE
        if settings.max_jobs is not None and self.total >= settings.max_jobs:
            return Reason.ROUTER_MAX_JOBS
        return None

    def blocker_for(self, job: JobId, route: Route, settings: Settings) -> Reason | None:
        is_admitted = self.paused.admit(route.name, job)
        return self.blocker(route, settings) if is_admitted else Reason.OUTSIDE_SHARE

    def why_closed(self, job: JobId, route: Route, settings: Settings) -> str | None:
        """The blocker in words that follow "but"."""
        usage, pause = self.usage(route.name), self.paused.of(route.name)
        match self.blocker_for(job, route, settings):
            case Reason.PAUSED if pause and pause.first == 0:
                return f"it has taken its first jobs, and is paused again (by {pause.by})"
            case Reason.PAUSED if pause:
                return f"it is paused (by {pause.by})"
            case Reason.OUTSIDE_SHARE if pause:
                return f"it takes {pause.percent:g}% of jobs (by {pause.by}), and not this one"
            case Reason.MAX_IDLE_EDITED_JOBS:
                most = route.max_idle_edited_jobs
                return f"it is at MaxIdleEditedJobs ({usage.idle_edited} of {most})"
            case Reason.MAX_JOBS_PER_MINUTE:
                return f"it is at MaxJobsPerMinute ({route.max_jobs_per_minute:g})"
            case Reason.SCHEDD_DOWN:
                return "the schedd that gets its copies cannot be reached"
            case Reason.THROTTLED:
                return (
                    f"it is throttled to {math.ceil(usage.throttle.allowance or 0)} jobs in "
                    f"{settings.throttle_interval:g} s, after failures past FailureRateThreshold"
                )
            case Reason.MAX_JOBS:
                return f"it is at MaxJobs ({usage.jobs} of {route.max_jobs})"
            case Reason.MAX_IDLE_JOBS:
                return f"it is at MaxIdleJobs ({usage.idle} of {route.max_idle_jobs})"
            case Reason.ROUTER_MAX_JOBS:
                return f"the router is at JOB_ROUTER_MAX_JOBS ({self.total} of {settings.max_jobs})"
        return None
