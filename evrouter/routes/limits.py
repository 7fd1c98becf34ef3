"""How full each route is, and how far its failures have slowed it."""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum

from evrouter.config.settings import Settings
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


# With these a job counts as waiting, and with the others it is not meant for this router.
# They are the `reason` label of metrics.
WAITING = tuple(Reason)[tuple(Reason).index(Reason.NO_ROUTE) :]


@dataclass(frozen=True)
class Pause:
    by: str
    since: int


@dataclass
class Usage:
    jobs: int = 0
    idle: int = 0
    throttle: Throttle = field(default_factory=Throttle)


@dataclass
class Limits:
    """Kept by lower-case route name, so that it outlasts a reload and a deleted route."""

    total: int = 0
    paused: dict[str, Pause] = field(default_factory=dict)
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

    def copy(self) -> "Limits":
        usages = list(self.routes.items())
        routes = {name: replace(each, throttle=replace(each.throttle)) for name, each in usages}
        return replace(self, paused=self.paused.copy(), routes=routes)

    def blocker(self, route: Route, settings: Settings) -> Reason | None:
        usage = self.usage(route.name)
        if route.name.lower() in self.paused:
            return Reason.PAUSED
        if self.destination_is_down and not route.only_edits:
            return Reason.SCHEDD_DOWN
        if usage.throttle.exhausted:
            return Reason.THROTTLED
        if usage.jobs >= route.max_jobs:
            return Reason.MAX_JOBS
        if 0 <= route.max_idle_jobs <= usage.idle:
            return Reason.MAX_IDLE_JOBS
        if settings.max_jobs is not None and self.total >= settings.max_jobs:
            return Reason.ROUTER_MAX_JOBS
        return None

    def why_closed(self, route: Route, settings: Settings) -> str | None:
        """The blocker in words that follow "but"."""
        usage = self.usage(route.name)
        match self.blocker(route, settings):
            case Reason.PAUSED:
                return f"it is paused (by {self.paused[route.name.lower()].by})"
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
