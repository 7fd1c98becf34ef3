"""Carry out the steps that apply a route: translate, submit, and edit in place."""

import asyncio
from collections.abc import Callable

from evrouter.ads.ad import Ad
from evrouter.ads.edit import Answer, NewCopy, Verdict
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
from evrouter.pairs import claiming, copy_ad, in_place
from evrouter.pairs.endings import Ending, Outcome
from evrouter.pairs.foreign_values import forged_owner, with_identity_of
from evrouter.pairs.inherited_policy import inherited_from
from evrouter.pairs.memory import Stage
from evrouter.pairs.pair import is_being_made, status_of
from evrouter.pairs.situation import Situation
from evrouter.routes.rewrite import routed_ad
from evrouter.routes.route import Route, holds
from evrouter.schedd.calls import CallError
from evrouter.schedd.link import UnreachableError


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
        if why := forged_owner(original, result.printed):
            return Ending(Outcome.TRANSLATE_FAILED, f"{hook.setting}: {why}")
        now.memory.translated = with_identity_of(original, result.printed)
        now.memory.unedited = original if now.memory.in_place else None
        return None

    async def submit(self, now: Situation, original: Ad, route: Route) -> Ending | None:
        memory, job, destination = now.memory, now.pair.job, self._queues.destination
        memory.inherited_policy = inherited_from(original)
        try:
            answer = await self._submit(now, original, route)
        except (CallError, UnreachableError) as error:
            return await self._after_failed_submit(now, error)
        except EvrouterError as error:
            return Ending(Outcome.SUBMIT_FAILED, str(error))
        if answer is None:
            return None
        if answer.copy:
            memory.stage = Stage.SUBMITTED
        await asyncio.gather(destination.catch_up(answer.copy), self._queues.source.catch_up(job))
        if answer.verdict is Verdict.REFUSED:
            return Ending(
                Outcome.SUBMIT_FAILED, f"the schedd did not take the copy: {answer.refusal}"
            )
        if answer.verdict is Verdict.NO_SUCH_JOB:
            self._queues.source.changes.remove(job)
        if answer.copy is None:
            return None
        if not self._copies.copy_of(job):
            await destination.audit()  # we may be reading another schedd's log
        return self._submitted(now)

    async def edit_in_place(self, now: Situation, original: Ad, route: Route) -> Ending | None:
        job, translated = now.pair.job, now.memory.translated
        before = now.memory.unedited or original
        # The place is kept for a polling period: that is the brake which MaxIdleJobs puts on edits.
        hold_until = now.now + now.settings.polling_period
        try:
            after = await self._routed(now, route, translated or before, sandboxed=False)
            if after is None:
                return None
            edit = in_place.edit_for(job, original, before, after, from_hook=bool(translated))
        except EvrouterError as error:
            return Ending(Outcome.SUBMIT_FAILED, str(error))
        if not edit.values:
            return Ending(Outcome.UNCHANGED, not_before=hold_until)
        now.memory.unedited = before
        answer = await self._queues.source.edit(edit)
        if answer.verdict is Verdict.REFUSED:
            return Ending(Outcome.SUBMIT_FAILED, f"the schedd refused the edit: {answer.refusal}")
        if answer.verdict is not Verdict.DONE:
            now.memory.unedited = before if translated else None
            return None
        self._reporter.routed(now, None)
        return Ending(Outcome.EDITED, ", ".join(edit.values), hold_until)

    async def _after_failed_submit(self, now: Situation, error: Exception) -> Ending | None:
        """The schedd may have taken the copy, and only its answer been lost."""
        await self._queues.recovered()
        copy = self._copies.pair(now.pair.job).copy
        if copy is None:
            raise error
        if status_of(copy) == Status.REMOVED or is_being_made(copy):
            return Ending(Outcome.SUBMIT_FAILED, f"the copy was not completed: {error}")
        return self._submitted(now)

    async def _submit(self, now: Situation, original: Ad, route: Route) -> Answer | None:
        settings, link = now.settings, self._queues.destination.link
        sandboxed = holds(route.should_be_sandboxed, original)
        given = now.memory.translated or copy_ad.before_claim(original)
        ad = await self._routed(now, route, given, sandboxed=sandboxed)
        if ad is None:
            return None
        copy_ad.complete_for_submit(ad, original, route, settings, now.now, sandboxed=sandboxed)
        if (size := sum([len(value) for _, value in ad.items()])) > settings.max_ad_bytes:
            raise EvrouterError(f"the copy's ad has {size} bytes, past EVROUTER_MAX_AD_SIZE")
        account = await self._queues.source.account_of(original)
        copy = NewCopy(ad, copy_ad.submitter(original, account, settings))
        if settings.claims_in_submit:
            copy.link = claiming.claim(now, original)
        path = copy_ad.shared_proxy_path(original, route, sandboxed=sandboxed)
        if sandboxed:
            proxy = await self._credentials.read_proxy(encode(path)) if path else None
            return await link.spool(copy, await self._owners.account_of(original), proxy)
        if settings.shares_clusters:
            copy.cluster_key = (now.pair.job.cluster, route.name)
        return await link.submit(copy)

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
        now.memory.knows_logs = True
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
