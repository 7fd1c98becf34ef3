"""Carry out the steps that apply a route: translate, submit, and edit in place."""

from collections.abc import Callable

from evrouter.ads.ad import UNDEFINED, Ad
from evrouter.ads.edit import EditStage
from evrouter.ads.encoding import encode
from evrouter.ads.expression import owners_wait
from evrouter.ads.job import Status
from evrouter.concurrency.batcher import Batcher
from evrouter.concurrency.pacing import paced
from evrouter.config.hooks import HookType
from evrouter.daemon.actions.credentials import Credentials
from evrouter.daemon.actions.owners import Owners
from evrouter.daemon.actions.reporter import Reporter
from evrouter.daemon.configuration import Configuration
from evrouter.daemon.tracking.copies import Copies
from evrouter.daemon.tracking.queues import Queues
from evrouter.errors import EvrouterError
from evrouter.hooks.protocol import EXIT_REFUSE, translate_input
from evrouter.pairs import copy_ad, in_place
from evrouter.pairs.endings import Ending, Outcome
from evrouter.pairs.foreign_values import with_identity_of
from evrouter.pairs.inherited_policy import inherited_from
from evrouter.pairs.memory import Stage
from evrouter.pairs.pair import is_being_made, status_of
from evrouter.pairs.situation import Situation
from evrouter.routes.rewrite import routed_ad
from evrouter.routes.route import Route, holds
from evrouter.schedd.calls import JobEdit
from evrouter.schedd.link import UnreachableError
from evrouter.schedd.owner_calls import SharedSubmitError
from evrouter.schedd.submit_text import NewCopy, UnfitAdError
from evrouter.schedd.workers import CallError


class RoutingSteps:
    """Each method returns the ending that the step has brought about, if any."""

    def __init__(
        self,
        configuration: Configuration,
        queues: Queues,
        copies: Copies,
        owners: Owners,
        credentials: Credentials,
        reporter: Reporter,
    ) -> None:
        self._configuration, self._queues, self._copies = configuration, queues, copies
        self._owners, self._credentials, self._reporter = owners, credentials, reporter
        # A long route takes milliseconds, and hundreds of jobs get here in one turn of the loop.
        self._apply = Batcher(_apply_routes, limit=100)

    async def translate(self, now: Situation, original: Ad, route: Route) -> Ending | None:
        hook = now.hooks.hooks[HookType.TRANSLATE]
        given = original if now.memory.in_place else copy_ad.before_claim(original)
        result = await self._owners.run_hook(
            hook, now, lambda: translate_input(route.description(), given)
        )
        outcome = result.outcome
        if outcome.exit_code == EXIT_REFUSE:
            return Ending(Outcome.REFUSED, outcome.last_error_line or f"{hook.setting} refused it")
        if outcome.fault:
            return Ending(Outcome.TRANSLATE_FAILED, f"{hook.setting} {outcome}")
        now.memory.translated = with_identity_of(original, result.printed)
        now.memory.unedited = original if now.memory.in_place else None
        return None

    async def submit(self, now: Situation, original: Ad, route: Route) -> Ending | None:
        memory, job, destination = now.memory, now.pair.job, self._queues.destination
        memory.inherited_policy = inherited_from(original)
        try:
            copy = await self._new_copy(now, original, route)
            if copy is None:
                return None
            calls = await self._owners.calls_for(original)
            copy_id = await calls.submit(copy, alone=memory.submit_alone)
        except (CallError, SharedSubmitError, UnreachableError) as error:
            return await self._after_failed_submit(now, error)
        except EvrouterError as error:
            return Ending(Outcome.SUBMIT_FAILED, str(error))
        memory.stage = Stage.SUBMITTED
        await destination.catch_up(copy_id)
        if not self._copies.copy_of(job):
            await destination.audit()  # we may be reading another schedd's log
        return self._submitted(now)

    async def edit_in_place(self, now: Situation, original: Ad, route: Route) -> Ending | None:
        job, translated, source = now.pair.job, now.memory.translated, self._queues.source
        original = now.memory.unedited or original
        # The place is kept for a polling period: that is the brake which MaxIdleJobs puts on edits.
        hold_until = now.now + now.settings.polling_period
        try:
            edited = await self._routed(now, route, translated or original, sandboxed=False)
            if edited is None:
                return None
            changes = in_place.changes(original, edited, from_hook=translated is not None)
        except EvrouterError as error:
            return Ending(Outcome.SUBMIT_FAILED, str(error))
        if not changes:
            return Ending(Outcome.UNCHANGED, not_before=hold_until)

        async def write(stages: list[EditStage]) -> str | None:
            if translated:
                return await self._owners.edit(source, job, original, stages)
            refusal = await source.link.edit(JobEdit(job, stages))
            await source.catch_up(job)
            return refusal

        now.memory.unedited = original
        if refusal := await write(in_place.edit_stages(changes, original, now.settings.name)):
            await write([EditStage({name: original.get(name) or UNDEFINED for name in changes})])
            await write([in_place.EDIT_IS_OVER])
            return Ending(Outcome.SUBMIT_FAILED, f"the schedd refused the edit: {refusal}")
        self._reporter.routed(now, None)
        return Ending(Outcome.EDITED, ", ".join(changes), hold_until)

    async def resume_edit(self, now: Situation, original: Ad) -> None:
        job, source = now.pair.job, self._queues.source
        changes = in_place.pending_edit(original, now.settings.name) or {}
        refusal = None
        for stage in in_place.gate_last(changes, original):
            refusal = await self._owners.edit(source, job, original, [stage]) or refusal
        await source.link.edit(JobEdit(job, [in_place.EDIT_IS_OVER]))
        await source.catch_up(job)
        self._reporter.note(now, "interrupted edit resumed", refusal or ", ".join(changes))

    async def _after_failed_submit(self, now: Situation, error: Exception) -> Ending | None:
        """The schedd may have taken the copy, and only its answer been lost."""
        await self._queues.recovered()
        copy = self._copies.pair(now.pair.job).copy
        if copy and status_of(copy) != Status.REMOVED and not is_being_made(copy):
            return self._submitted(now)
        if isinstance(error, CallError):
            return Ending(Outcome.SUBMIT_FAILED, f"the schedd did not take the copy: {error}")
        now.memory.submit_alone |= isinstance(error, SharedSubmitError)
        return None

    async def _new_copy(self, now: Situation, original: Ad, route: Route) -> NewCopy | None:
        sandboxed = holds(route.should_be_sandboxed, original)
        given = now.memory.translated or copy_ad.before_claim(original)
        ad = await self._routed(now, route, given, sandboxed=sandboxed)
        if ad is None:
            return None
        copy_ad.complete_for_submit(ad, original, route, now.settings, sandboxed=sandboxed)
        proxy = None
        if path := copy_ad.shared_proxy_path(original, route, sandboxed=sandboxed):
            proxy = await self._credentials.read_proxy(encode(path))
            ad.discard("x509userproxy")
        copy = NewCopy(ad, sandboxed, proxy)
        if copy.size > now.settings.max_ad_bytes:
            raise UnfitAdError(f"the copy's ad has {copy.size} bytes, past EVROUTER_MAX_AD_SIZE")
        return copy

    async def _routed(self, now: Situation, route: Route, ad: Ad, *, sandboxed: bool) -> Ad | None:
        """None if the job must wait, because routing one of its owner's others was costly."""
        table, memory = self._configuration.table, now.memory

        def apply_route() -> Ad | None:
            if owners_wait(ad):
                return None
            return routed_ad(
                table, route, now.pair.job, ad, in_place=memory.in_place, sandboxed=sandboxed
            )

        return await self._apply(apply_route)

    def _submitted(self, now: Situation) -> Ending | None:
        now.memory.stage, now.memory.translated = Stage.SUBMITTED, None
        self._reporter.routed(now, self._copies.copy_of(now.pair.job))
        return None


async def _apply_routes(routings: list[Callable[[], Ad | None]]) -> list[Ad | Exception | None]:
    results: list[Ad | Exception | None] = []
    async for apply_route in paced(routings):
        try:
            results.append(apply_route())
        except Exception as error:
            results.append(error)
    return results
