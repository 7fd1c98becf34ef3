"""Whether an unclaimed job can be routed now, and if not, the one reason why."""

from dataclasses import dataclass, field

from evrouter.ads.ad import Ad
from evrouter.config.settings import Settings
from evrouter.pairs.setbacks import cools_down_until
from evrouter.routes.limits import Limits, Reason
from evrouter.routes.route import Route, holds
from evrouter.routes.table import RouteTable

# Grid, scheduler, MPI, parallel and local: a schedd starts these even while they are claimed.
_IGNORE_CLAIMS = frozenset({7, 8, 9, 11, 12})


@dataclass(slots=True)
class Assessment:
    open_routes: list[Route] = field(default_factory=list)
    # The routes that match and have no room, by name.
    blocked: dict[str, Reason] = field(default_factory=dict)
    # None if a route is open, or if the job is none of this router's business.
    reason: Reason | None = None
    look_again_in: float | None = None


def assess(ad: Ad, table: RouteTable, settings: Settings, limits: Limits, now: float) -> Assessment:
    """`ad` must be a candidate."""
    result = Assessment()
    if table.varies_with_time(ad):
        result.look_again_in = settings.polling_period
    routes = table.matching(ad)
    if not routes:
        # Without a source constraint, most jobs in a queue are not meant for any route.
        if holds(table.source_constraint, ad):
            result.reason = Reason.NO_ROUTE
        return result
    if not settings.claim_any_universe and _ignores_claims(ad):
        routes = [route for route in routes if holds(route.edit_in_place, ad)]
        if not routes:
            result.reason = Reason.UNCLAIMABLE
            return result
    if until := cools_down_until(ad, settings, now):
        result.reason, result.look_again_in = Reason.COOLING_DOWN, until - now
        return result
    for route in routes:
        if blocker := limits.blocker(route, settings.max_jobs):
            result.blocked[route.name] = blocker
        else:
            result.open_routes.append(route)
    if not result.open_routes:
        result.reason = next(iter(result.blocked.values()))
    return result


def _ignores_claims(ad: Ad) -> bool:
    return ad.integer("JobUniverse") in _IGNORE_CLAIMS or ad.is_true("WantParallelScheduling")
