"""What will happen to this job? The daemon and every preview get the answer here.

`plan` is three stages in a row. The daemon runs them apart, as a job may wait for room between the
first two, and for its translate hook between the last two.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, Fingerprint
from evrouter.classad.clock import FOR_EVER, Clock, Until
from evrouter.classad.job import JobId, Status, is_spooling, owner_of, status_of
from evrouter.classad.parsing import excerpt
from evrouter.classad.value import TOO_COSTLY
from evrouter.config.settings import Settings
from evrouter.errors import EvrouterError
from evrouter.routes.configuration import Context
from evrouter.routes.final_ad import Copy, Failure, InPlace, Translation, edited_job, new_copy
from evrouter.routes.language.interpreter import Change
from evrouter.routes.limits import Limits, Reason
from evrouter.routes.route import Route
from evrouter.routes.table import SOURCE_CONSTRAINT

# Grid, scheduler, MPI, parallel and local: a schedd starts these even while they are claimed.
_IGNORE_CLAIMS = frozenset({7, 8, 9, 11, 12})
_EDITED_BY = attr.EDITED_BY.lower()
_OF_A_CLAIM = frozenset({"managed", "managedmanager", "completiondate"})
MOST_DOUBLINGS = 6  # of a cool-down


class Obstacle(NamedTuple):
    reason: Reason
    text: str


class Match(NamedTuple):
    """The routes that would take a job, whether or not they have room."""

    routes: dict[str, bool]  # in order, each with whether it edits the job in place
    obstacle: Obstacle | None = None
    failed_on: Sequence[str] = ()  # the routes of the job's failed copies, the latest first
    until: Until = FOR_EVER
    basis: Fingerprint = Fingerprint()  # the values that made these routes match
    priority: int = 0
    table: int = 0  # the serial number of the table that has these routes


NO_MATCH = Match({}, Obstacle(Reason.NOT_CANDIDATE, "it is not in the queue"))


class Choice(NamedTuple):
    route: Route | None  # the one that takes the job, or the first that it waits for
    obstacle: Obstacle | None = None


class Plan(NamedTuple):
    route: Route | None
    obstacle: Obstacle | None
    result: Copy | InPlace | Failure | None  # None if there is no route
    changes: list[Change]
    match: Match = NO_MATCH


def plan(job: JobId, ad: Ad, limits: Limits, context: Context, taken: str | None = None) -> Plan:
    """No hook is run. For a job that waits, `result` is what its route would make of it.

    `taken` names the route that the job has already.
    """
    route, obstacle, found = context.table.route(taken or ""), None, NO_MATCH
    if taken is None:
        found = match(ad, context)
        route, obstacle = choose(job, found, limits, context)
    if route is None:
        return Plan(None, obstacle, None, [], found)
    in_place, changes = context.evaluator.holds(route.edit_in_place, ad), list[Change]()
    result = prepare(job, ad, route.name, in_place, None, context, changes)
    return Plan(route, obstacle, result, changes, found)


def match(ad: Ad, context: Context) -> Match:
    """The first stage."""
    settings, table, evaluator, now = context
    if obstacle := why_not_candidate(ad, settings):
        return Match({}, obstacle)
    evaluator.admit(ad)
    clock, constraint = Clock(ad, evaluator, now, settings.polling_period), table.source_constraint
    if constraint and not clock.test(constraint).is_true:
        return Match({}, _FAILS_CONSTRAINT, (), clock.until)
    matching, resting = [], None
    for route in table.routes:
        if route.edit_once and ad.is_defined(attr.EDITED_BY):
            continue
        verdict = clock.test(route.requirements) if route.requirements else None
        if verdict is TOO_COSTLY:
            break  # it may be the right route, so no later one may have the job
        if verdict is not None and not verdict.is_true:
            continue
        if route.take_back_after and (until := _stays_home_until(ad, route, now)):
            clock.not_after(until)
            left = excerpt(ad.string(attr.TAKEN_BACK_FROM) or "")
            text = f"it was taken back from route {left}, and stays here for {until - now:.0f} s"
            resting = Obstacle(Reason.TAKEN_BACK, text)
            continue
        matching.append(route)
        if route.edit_once:
            break  # the first rule wins, even if the job must wait for it
    if not matching:
        return Match({}, resting or _NO_ROUTE, (), clock.until)
    routes = {route.name: evaluator.holds(route.edit_in_place, ad) for route in matching}
    if not settings.claim_any_universe and _ignores_claims(ad):
        routes = {name: in_place for name, in_place in routes.items() if in_place}
        if not routes:
            return Match({}, _UNCLAIMABLE, (), clock.until)
    if retry_at := _cools_down_until(ad, settings, now):
        text = f"it is cooling down for {math.ceil(retry_at - now)} s after a failure"
        obstacle = Obstacle(Reason.COOLING_DOWN, f"{text}: {ad.string(attr.REASON)}")
        return Match(routes, obstacle, (), Until(retry_at))
    tests = [constraint, *(e for r in matching for e in (r.requirements, r.edit_in_place))]
    names = [name for test in tests if test for name in test.attributes(ad)]
    basis = Fingerprint.of(ad, [*(name for name in names if name not in _OF_A_CLAIM), _EDITED_BY])
    priority = ad.integer("JobPrio") or 0
    return Match(routes, None, failed_routes(ad), clock.until, basis, priority, table.serial)


def choose(job: JobId, found: Match, limits: Limits, context: Context) -> Choice:
    """The second stage. Of the routes with room, one on which the job has not failed is best."""
    settings, routes = context.settings, list(filter(None, map(context.table.route, found.routes)))
    if found.obstacle:
        return Choice(routes[0] if routes else None, found.obstacle)
    blockers = [limits.blocker_for(job, route, settings) for route in routes]
    best = [route for route, blocker in zip(routes, blockers, strict=True) if not blocker]
    if not best and blockers[0]:
        text = f"route {routes[0].name} matches, but {limits.why_closed(job, routes[0], settings)}"
        return Choice(routes[0], Obstacle(blockers[0], text))
    for name in found.failed_on:
        best = [route for route in best if route.name.lower() != name.lower()] or best
    return Choice(best[limits.chosen % len(best) if settings.round_robin else 0])


def prepare(
    job: JobId,
    ad: Ad,
    route_name: str,
    in_place: bool,
    translation: Translation | None,
    context: Context,
    changes: list[Change] | None = None,
) -> Copy | InPlace | Failure:
    """The third stage: the ad that is to be written. Each edit is appended to `changes`."""
    context.evaluator.admit(ad, translation and translation.printed)
    if (route := context.table.route(route_name)) is None:
        return Failure("its route has been deleted")
    try:
        make = edited_job if in_place else new_copy
        return make(job, ad, route, translation, context, changes)
    except EvrouterError as error:
        return Failure(str(error))


def why_not_candidate(ad: Ad, settings: Settings) -> Obstacle | None:
    """The test that a job must pass before any route looks at it. It evaluates nothing."""
    status, managed = status_of(ad), ad.string(attr.MANAGED)
    is_staging = ad.is_defined("StageInStart") and not ad.is_defined("StageInFinish")
    if ad.string(attr.ROUTED_BY) == settings.name:
        why = "it is a copy that this router made"
    elif managed == "External":
        why = f"it is managed by {ad.string(attr.MANAGER) or 'another program'}"
    elif managed == "ScheddDone":
        why = "it has been routed and is done"
    elif is_spooling(ad) or (is_staging and status != Status.HELD):
        return Obstacle(Reason.SPOOLING, "its input is still spooling")
    elif status == Status.HELD:
        return Obstacle(Reason.HELD, f"it is held: {ad.string('HoldReason') or 'no reason given'}")
    elif status != Status.IDLE:
        why = _NOT_IDLE.get(status, "it has no valid JobStatus")
    elif not ad.is_defined("Owner"):
        why = "it has no Owner"
    elif settings.only_owner not in (None, owner_of(ad)):
        why = f"the router is not root, so it routes only the jobs of {settings.only_owner}"
        return Obstacle(Reason.OTHER_ACCOUNT, why)
    else:
        return None
    return Obstacle(Reason.NOT_CANDIDATE, why)


def failed_routes(ad: Ad) -> list[str]:
    """The most recent comes first."""
    names = (ad.string(f"{attr.LAST_ROUTE}{age}") for age in itertools.count())
    return [name for name in itertools.takewhile(bool, names) if name]


def _ignores_claims(ad: Ad) -> bool:
    return ad.integer("JobUniverse") in _IGNORE_CLAIMS or ad.is_true("WantParallelScheduling")


def _stays_home_until(ad: Ad, route: Route, now: float) -> float | None:
    """A job that was taken back gets as long at home as the route would keep it idle."""
    since, seconds = ad.integer(attr.TAKEN_BACK_AT) or 0, route.take_back_after or 0
    return since + seconds if since <= now < since + seconds else None


def _cools_down_until(ad: Ad, settings: Settings, now: float) -> float | None:
    until = ad.integer(attr.RETRY_AFTER) or 0
    # Further off than any cool-down means that the clock has been set back.
    longest = settings.cool_down * 2**MOST_DOUBLINGS + 1
    return until if now < until <= now + longest else None


_NOT_IDLE: dict[int | None, str] = {
    status: f"it is {status.name.lower().replace('_', ' ')}, not idle" for status in Status
}
_NO_ROUTE = Obstacle(Reason.NO_ROUTE, "no route matches it")
_FAILS_CONSTRAINT = Obstacle(Reason.SOURCE_CONSTRAINT, f"it fails {SOURCE_CONSTRAINT}")
_UNCLAIMABLE = Obstacle(
    Reason.UNCLAIMABLE,
    "the schedd starts a job of its universe even while it is claimed"
    " (EVROUTER_CLAIM_ANY_UNIVERSE)",
)
