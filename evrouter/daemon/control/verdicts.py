"""The one true reason why a job is where it is, as a code and in words."""

import math
import time
from typing import NamedTuple

from evrouter.ads.ad import Ad
from evrouter.ads.job import Status
from evrouter.daemon.control.pauses import Pauses
from evrouter.daemon.router import Router
from evrouter.pairs import attributes as attr
from evrouter.pairs import steps
from evrouter.pairs.admission import assess
from evrouter.pairs.memory import Memory
from evrouter.pairs.pair import Pair, is_being_made, is_spooling, owner_of, status_of
from evrouter.pairs.setbacks import failed_routes
from evrouter.pairs.states import State, state_of
from evrouter.routes.candidate import STILL_SPOOLING, why_not_candidate
from evrouter.routes.limits import Limits, Reason
from evrouter.routes.route import Route

_DOING: dict[type, str] = {
    steps.Translate: "the translate hook",
    steps.Submit: "submitting the copy",
    steps.EditInPlace: "editing the job",
    steps.Finalize: "finalizing",
    steps.Cleanup: "the cleanup hook",
    steps.Log: "writing to the job's log",
    steps.AwaitExit: "waiting for a removed job to stop",
}


class Verdict(NamedTuple):
    reason: str
    text: str  # follows "Job 1.0 "
    route: str | None = None  # that the job is on, or would go to


class Verdicts:
    def __init__(self, router: Router, pauses: Pauses) -> None:
        self._router, self._pauses = router, pauses

    def of(self, pair: Pair) -> Verdict:
        memory = self._router.reconciler.memories.get(pair.job)
        if memory or pair.copy or pair.original is None:
            return _of_pair(pair, memory or Memory())
        return self._not_a_candidate(pair.original) or self._of_candidate(pair.original)

    def notes(self, pair: Pair) -> list[str]:
        """What else bears on the job just now."""
        reconciler, notes = self._router.reconciler, []
        if busy := reconciler.busy.get(pair.job):
            notes.append(f"Under way: {_doing(busy[0])}")
        if (tries := reconciler.retries.repeating.get(pair.job)) and (
            tries.error or tries.count > 1
        ):
            seconds = round(time.monotonic() - tries.since)
            why = tries.error or "it has no effect"
            notes.append(f"Retried for {seconds} s: {_doing(tries.step)}: {why}")
        if pair.original and (failure := pair.original.string(attr.REASON)):
            notes.append(f"Failure {pair.original.integer(attr.FAILURES) or 1}: {failure}")
        for view in self._router.queues.views:
            if view.link.problem:
                notes.append(f"{view.label} cannot be reached: {view.link.problem}")
        return notes

    def why_closed(self, route: Route) -> str | None:
        """Why the route takes no job now. It follows "but"."""
        settings, limits = self._router.configuration.settings, self._router.places.limits
        usage = limits.usage(route.name)
        match limits.blocker(route, settings.max_jobs):
            case Reason.PAUSED:
                pause = self._pauses.by_route.get(route.name.lower())
                return f"it is paused (by {pause.by})" if pause else "it is paused"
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
                return (
                    f"the router is at JOB_ROUTER_MAX_JOBS ({limits.total} of {settings.max_jobs})"
                )
        return None

    def _not_a_candidate(self, ad: Ad) -> Verdict | None:
        why = why_not_candidate(ad, self._router.configuration.settings.name)
        if is_spooling(ad) or (why == STILL_SPOOLING and status_of(ad) != Status.HELD):
            return Verdict("spooling", f"is not routed yet: {STILL_SPOOLING}")
        if status_of(ad) == Status.HELD:
            return Verdict("held", _because("is not routed: it is held", ad.string("HoldReason")))
        if why:
            return Verdict("not_candidate", f"is left alone: {why}")
        only = self._router.places.only_account
        if only and owner_of(ad) != only:
            why = f"the router is not root, so it routes only the jobs of {only}"
            return Verdict("other_account", f"is not routed: {why}")
        return None

    def _of_candidate(self, ad: Ad) -> Verdict:
        settings, table = self._router.configuration.settings, self._router.configuration.table
        found = assess(ad, table, settings, self._router.places.limits, time.time())
        if found.open_routes:
            # Not the router's own limits, as a question must not move the round robin on.
            route = Limits().pick(found.open_routes, failed_routes(ad), round_robin=False)
            return Verdict(
                "ready", f"is about to be routed: route {route.name} has room", route.name
            )
        if table.source_constraint and not table.source_constraint.holds(ad):
            why = "it fails JOB_ROUTER_SOURCE_JOB_CONSTRAINT"
            return Verdict("source_constraint", f"is not routed: {why}")
        matching = table.matching(ad)
        if not matching or found.reason is None:
            return Verdict(Reason.NO_ROUTE, "is not routed: no route matches it")
        if found.reason is Reason.UNCLAIMABLE:
            why = "the schedd starts a job of its universe even while it is claimed"
            return Verdict(found.reason, f"is not routed: {why} (EVROUTER_CLAIM_ANY_UNIVERSE)")
        if found.reason is Reason.COOLING_DOWN:
            text = f"is cooling down for {math.ceil(found.look_again_in or 0)} s after a failure"
            return Verdict(found.reason, _because(text, ad.string(attr.REASON)), matching[0].name)
        route = next(route for route in matching if route.name in found.blocked)
        text = f"is waiting: route {route.name} matches, but {self.why_closed(route)}"
        return Verdict(found.reason, text, route.name)


def _of_pair(pair: Pair, memory: Memory) -> Verdict:
    route = memory.route or (pair.copy and pair.copy.string(attr.ROUTE_NAME)) or None
    state, ending = state_of(pair, memory), memory.ending
    if state is State.EDITED:
        changed = ending and ending.reason
        text = f"was handled in place by route {route}: {changed or 'nothing had to change'}"
        return Verdict("edited", text, route)
    if ending:
        text = f"is leaving route {route} ({ending.outcome.value})"
        return Verdict("leaving", _because(text, ending.reason), route)
    if pair.copy is None or is_being_made(pair.copy):
        return Verdict("routing", f"is on its way to route {route}", route)
    text = f"is routed by {route}, and its copy {pair.copy_id} is {state.value}"
    hold_reason = pair.copy.string("HoldReason") if state is State.HELD else None
    if pair.original and status_of(pair.original) == Status.HELD and not pair.hold_is_mirrored:
        text, hold_reason = f"{text}. The job is held", pair.original.string("HoldReason")
    return Verdict("routed", _because(text, hold_reason), route)


def _because(text: str, reason: str | None) -> str:
    return f"{text}: {reason}" if reason else text


def _doing(step: object) -> str:
    if isinstance(step, steps.Edit):
        return f"writing to the schedd ({step.purpose.name.lower().replace('_', ' ')})"
    return _DOING.get(type(step), type(step).__name__.lower())
