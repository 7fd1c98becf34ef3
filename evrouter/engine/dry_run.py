"""Follow the live queue and say what would be routed, changing nothing and running no hook."""

import asyncio
from functools import partial

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad
from evrouter.classad.job import JobId, owner_of
from evrouter.classad.parsing import excerpt
from evrouter.concurrency import Tasks
from evrouter.config.hooks import HookType
from evrouter.engine.parts import Parts
from evrouter.lifecycle.pair import Pair, PairStatus, pair_status
from evrouter.lifecycle.states import UNROUTED
from evrouter.routes.configuration import Context
from evrouter.routes.final_ad import Failure
from evrouter.routes.language.interpreter import Change
from evrouter.routes.plan import NO_MATCH, Match, match, prepare, why_not_candidate
from evrouter.routes.rewrite import net_changes
from evrouter.state.stored import Link


class DryRun:
    """A job that would be routed counts against its route for as long as it stays a candidate.

    One that would be edited in place counts for a polling period, as it really would.
    """

    def __init__(self, parts: Parts) -> None:
        self._parts, self._capacity = parts, parts.capacity
        self._edited: set[JobId] = set()
        self._tasks = Tasks()

    def adopt(self, link: Link) -> None:
        self.look(link.original)

    def look(self, job: JobId) -> None:
        parts, capacity = self._parts, self._capacity
        pair, context = parts.pairs.pair(job), parts.evaluations.context()
        ad = pair.original
        if pair.copy and pair.copy_may_run:
            # The work of a router of the same name counts against the limits.
            route = pair.copy.string(attr.ROUTE_NAME) or ""
            capacity.count(pair, route, pair_status(pair, UNROUTED))
        elif pair.copy or ad is None or why_not_candidate(ad, context.settings):
            parts.pairs.unlink(job)
            self._edited.discard(job)
            capacity.release(job)
            capacity.choose(pair, NO_MATCH, context)
        elif job in capacity.routed or job in self._edited:
            return
        elif found := parts.evaluations.for_look(pair, partial(match, ad), context):
            self._choose(pair, found, context)

    def _choose(self, pair: Pair, found: Match, context: Context) -> None:
        before = self._capacity.waiting.get(pair.id)
        if route := self._capacity.choose(pair, found, context):
            self._capacity.count(pair, route.name, PairStatus.IDLE)
            self._tasks.start(self._try(pair, route.name, found.routes[route.name]))
        elif (now := self._capacity.waiting.get(pair.id)) and now.reason != (
            before and before.reason
        ):
            self._parts.reporter.note(pair, "", "would wait", now.reason.value)

    async def _try(self, pair: Pair, route: str, in_place: bool) -> None:
        if in_place:
            self._edited.add(pair.id)
        task = partial(preview, pair.id, pair.either, route, in_place)
        what, detail = await self._parts.evaluations.run(owner_of(pair.either), task)
        self._parts.reporter.note(pair, route, what, detail)
        if in_place:
            await asyncio.sleep(self._parts.configuration.settings.polling_period)
            if pair.id in self._edited:
                self._capacity.release(pair.id)


def preview(job: JobId, ad: Ad, route: str, in_place: bool, context: Context) -> tuple[str, str]:
    changes: list[Change] = []
    result = prepare(job, ad, route, in_place, None, context, changes)
    if isinstance(result, Failure):
        return "would fail", result.reason
    detail = "changing " + ", ".join(
        f"{name} from {excerpt(before or 'undefined')} to {excerpt(after or 'undefined')}"
        for name, before, after, *_ in net_changes(changes)
    )
    if hook := context.settings.hooks.of_job(ad, context.evaluator).hooks.get(HookType.TRANSLATE):
        detail = f"after {hook.setting} (not run), {detail}"
    return "would edit in place" if in_place else "would route", detail
