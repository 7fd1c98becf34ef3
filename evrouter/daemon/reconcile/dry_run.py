"""Follow the live queue and say what would be routed, changing nothing and running no hook."""

import asyncio

from evrouter.ads.ad import Ad
from evrouter.ads.job import JobId
from evrouter.config.hooks import HookType
from evrouter.daemon.configuration import Configuration
from evrouter.daemon.tracking.copies import Copies
from evrouter.daemon.tracking.places import Places
from evrouter.pairs import attributes as attr
from evrouter.pairs.in_place import difference
from evrouter.pairs.memory import Memory
from evrouter.pairs.pair import owner_of
from evrouter.pairs.situation import hooks_of
from evrouter.pairs.states import State, state_of
from evrouter.routes.candidate import why_not_candidate
from evrouter.routes.explain import apply_route
from evrouter.routes.rewrite import NOT_COPIED, TransformError
from evrouter.routes.route import Route, holds
from evrouter.telemetry.decisions import Decisions


class DryRun:
    """A job that would be routed keeps its place for as long as it stays a candidate.

    One that would be edited in place keeps it for a polling period, as it really would.
    """

    def __init__(
        self, configuration: Configuration, copies: Copies, places: Places, decisions: Decisions
    ) -> None:
        self._configuration, self._copies = configuration, copies
        self._places, self._decisions = places, decisions
        self._edited: set[JobId] = set()

    def adopt(self, job: JobId, route: str) -> None:
        self.look(job)

    def look(self, job: JobId) -> None:
        pair, places = self._copies.pair(job), self._places
        ad = pair.original
        if pair.copy and pair.copy_may_run:
            # The work of a router of the same name counts against the limits.
            places.hold(job, pair.copy.string(attr.ROUTE_NAME) or "", state_of(pair, Memory()))
        elif pair.copy or ad is None or why_not_candidate(ad, self._configuration.settings.name):
            self._copies.unlink(job)
            self._edited.discard(job)
            places.release(job)
            places.choose(job, None)
        elif job not in places.held and job not in self._edited:
            before = places.reason_of.get(job)
            if route := places.choose(job, ad):
                self._take_place(job, ad, route)
                self._decisions.record(
                    job, None, route.name, owner_of(ad), *self._try(job, ad, route)
                )
            elif (reason := places.reason_of.get(job)) and reason != before:
                self._decisions.record(job, None, "", owner_of(ad), "would wait", reason.value)

    def _take_place(self, job: JobId, ad: Ad, route: Route) -> None:
        self._places.hold(job, route.name, State.IDLE)
        if holds(route.edit_in_place, ad):
            self._edited.add(job)
            period = self._configuration.settings.polling_period
            asyncio.get_running_loop().call_later(period, self._free_place, job)

    def _free_place(self, job: JobId) -> None:
        if job in self._edited:
            self._places.release(job)
            self._places.reconsider()

    def _try(self, job: JobId, ad: Ad, route: Route) -> tuple[str, str]:
        in_place = holds(route.edit_in_place, ad)
        table = self._configuration.table
        try:
            result = apply_route(table, route, job, ad)
        except TransformError as error:
            return "would fail", str(error)
        detail = "changing " + ", ".join(sorted(difference(ad, result).keys() - set(NOT_COPIED)))
        if hook := hooks_of(ad, self._configuration.settings).hooks.get(HookType.TRANSLATE):
            detail = f"after {hook.setting} (not run), {detail}"
        return "would edit in place" if in_place else "would route", detail
