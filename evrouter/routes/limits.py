"""How full each route is, and which of the routes that match a job should take it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from evrouter.routes.route import Route
from evrouter.routes.throttle import Throttle


class Reason(StrEnum):
    """Why an idle job has not been routed. The values are the `reason` label of metrics."""

    NO_ROUTE = "no_route"
    MAX_JOBS = "max_jobs"
    MAX_IDLE_JOBS = "max_idle_jobs"
    ROUTER_MAX_JOBS = "router_max_jobs"
    THROTTLED = "throttled"
    PAUSED = "paused"
    COOLING_DOWN = "cooling_down"
    UNCLAIMABLE = "unclaimable"


@dataclass
class Usage:
    jobs: int = 0
    idle: int = 0
    throttle: Throttle = field(default_factory=Throttle)


class Limits:
    """Kept by lower-case route name, so that it outlasts a reload and a deleted route."""

    def __init__(self) -> None:
        self.total = 0
        self.paused: set[str] = set()
        self._usage: defaultdict[str, Usage] = defaultdict(Usage)
        self._turn = 0

    def usage(self, route: str) -> Usage:
        return self._usage[route.lower()]

    def count(self, route: str, change: int, *, idle: bool) -> None:
        usage = self.usage(route)
        self.total += change
        usage.jobs += change
        usage.idle += change * idle

    def blocker(self, route: Route, router_max_jobs: int | None) -> Reason | None:
        usage = self.usage(route.name)
        if route.name.lower() in self.paused:
            return Reason.PAUSED
        if usage.throttle.exhausted:
            return Reason.THROTTLED
        if usage.jobs >= route.max_jobs:
            return Reason.MAX_JOBS
        if 0 <= route.max_idle_jobs <= usage.idle:
            return Reason.MAX_IDLE_JOBS
        if router_max_jobs is not None and self.total >= router_max_jobs:
            return Reason.ROUTER_MAX_JOBS
        return None

    def pick(
        self, routes: Sequence[Route], failed_on: Sequence[str], *, round_robin: bool
    ) -> Route:
        """One of the routes with room. `failed_on` has the job's latest failure first."""
        ages = {name.lower(): age for age, name in reversed(list(enumerate(failed_on)))}
        age_of = {route.name: ages.get(route.name.lower(), len(failed_on)) for route in routes}
        oldest = max(age_of.values())
        best = [route for route in routes if age_of[route.name] == oldest]
        if not round_robin:
            return best[0]
        self._turn += 1
        return best[self._turn % len(best)]
