"""Perform one step, and return its result once its effect is in the queue mirror."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

import tenacity

from evrouter.classad.ad import Ad
from evrouter.classad.edit import Answer, Edit, NewCopy, Verdict
from evrouter.classad.job import JobId, Status, owner_of, status_of
from evrouter.config.hooks import Hook
from evrouter.engine.credentials import Credentials
from evrouter.engine.event_writer import EventWriter
from evrouter.engine.in_place import InPlaceEdits
from evrouter.engine.owners import Owners
from evrouter.engine.parts import Parts
from evrouter.errors import CallError, EvrouterError
from evrouter.hooks.protocol import (
    after_finalize,
    finalize_input,
)
from evrouter.lifecycle import edits, steps
from evrouter.lifecycle.pair import Job, is_being_made, is_sandboxed
from evrouter.lifecycle.states import Editing, Ending, Outcome, Routing
from evrouter.lifecycle.steps import Purpose
from evrouter.routes.final_ad import (
    Copy,
    Failure,
    InPlace,
    before_claim,
    forged_owner,
    submitter,
    undoes_an_edit,
)
from evrouter.routes.plan import prepare
from evrouter.schedd.link import UnreachableError
from evrouter.workers.accounts import Account, AccountError

Result = TypeVar("Result")

_RECALLED = Ending(Outcome.NOT_CLAIMED, "its route has been paused")
_a_few_attempts = tenacity.retry(
    retry=tenacity.retry_if_exception_type(CallError),
    stop=tenacity.stop_after_attempt(3),
    wait=tenacity.wait_exponential(multiplier=0.5),
    reraise=True,
)


class Performer:
    def __init__(
        self, parts: Parts, owners: Owners, credentials: Credentials, in_place: InPlaceEdits
    ) -> None:
        self._in_place = in_place
        self._parts, self._owners, self._credentials = parts, owners, credentials
        self._source, self._destination = parts.queues.source, parts.queues.destination
        self._events = EventWriter(parts, owners)
        self._turns_to_spool: defaultdict[Account, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def perform(self, step: steps.Action, job: Job) -> steps.Result:
        match step:
            case steps.Write():
                return await self._write(step, job)
            case steps.Log():
                return await self._events.write(step, job)
            case steps.Finalize(copy_id, hook):
                return await self._finalize(job, copy_id, hook)
            case steps.Cleanup(hook):
                await self._owners.clean_up(hook, job)
                return steps.Done()
            case steps.AwaitExit(copy_id):
                await self._destination.flush(copy_id)
                return None
        route = job.context.table.route(job.state.route)
        assert route and isinstance(job.state, Routing)
        if self._parts.capacity.is_recalled(job.state):
            return _RECALLED
        if isinstance(step, steps.Translate):
            given = (
                job.pair.either if isinstance(job.state, Editing) else before_claim(job.pair.either)
            )
            result = await self._owners.translate(step.hook, job, route, given)
            return _RECALLED if self._parts.capacity.is_recalled(job.state) else result
        if (pause := self._parts.stored.paused.of(route.name)) and pause.first is not None:
            await self._parts.stored.save_pauses(None)  # or a crash would let it take more jobs
        in_place, original = isinstance(step, steps.EditInPlace), job.pair.either
        translation = job.state.translation
        task = partial(prepare, job.pair.id, original, route.name, in_place, translation)
        prepared = await self._parts.evaluations.run(owner_of(original), task)
        if self._is_overtaken(job):
            return None
        match prepared:
            case Failure(reason):
                return Ending(Outcome.SUBMIT_FAILED, reason)
            case InPlace(_, edit) if translation and undoes_an_edit(edit, translation.given):
                return Ending(Outcome.NOT_CLAIMED, "it was edited while its translate hook ran")
            case InPlace(_, edit):
                return await self._in_place.write(job, route, edit)
            case copy:
                assert isinstance(step, steps.Submit)
                return await self._submit(job, copy, step.claim)

    def _is_overtaken(self, job: Job) -> bool:
        """Whether a reload or a pause has come since it was decided to apply the job's route."""
        assert isinstance(job.state, Routing)
        has_reloaded = self._parts.configuration.table is not job.context.table
        return has_reloaded or self._parts.capacity.is_recalled(job.state)

    async def _write(self, step: steps.Write, job: Job) -> steps.Result:
        answer = await (self._destination if step.of_copy else self._source).edit(step.edit)
        if answer.verdict is Verdict.REFUSED:
            raise CallError(answer.refusal)
        if answer.refusal:
            self._parts.reporter.warn(job, "edit refused", answer.refusal)
        if answer.verdict is not Verdict.DONE:
            return None
        if step.purpose is Purpose.PASS_ON_EDITS:
            self._parts.reporter.count(self._parts.metrics.passed_on, job.state.route)
        is_mirror = step.purpose is Purpose.MIRROR
        return steps.Committed(self._source.store.get(job.pair.id) if is_mirror else None)

    async def _submit(self, job: Job, copy: Copy, claim: Edit | None) -> steps.Result:
        job_id, pairs = job.pair.id, self._parts.pairs
        try:
            answer = await self._send(job, copy, claim)
        except (CallError, UnreachableError) as error:
            if isinstance(error, UnreachableError) and not error.may_have_effect:
                if self._destination is not self._source and self._destination.link.problem:
                    # Its own schedd can serve the job meanwhile.
                    return Ending(Outcome.ABANDONED, str(error))
                raise
            # The schedd may have taken the copy, and only its answer been lost.
            await self._parts.queues.recovered()
            if (found := pairs.pair(job_id).copy) is None:
                raise
            if status_of(found) == Status.REMOVED or is_being_made(found):
                return Ending(Outcome.SUBMIT_FAILED, f"the copy was not completed: {error}")
            return steps.Done()
        except EvrouterError as error:
            return Ending(Outcome.SUBMIT_FAILED, str(error))
        if answer.verdict is Verdict.NO_SUCH_JOB:
            self._source.forget(job_id)
        await self._catch_up(job_id, answer.copy)
        if answer.verdict is Verdict.REFUSED:
            return Ending(
                Outcome.SUBMIT_FAILED, f"the schedd did not take the copy: {answer.refusal}"
            )
        return steps.Done() if answer.copy else None

    async def _send(self, job: Job, copy: Copy, claim: Edit | None) -> Answer:
        original, link = job.pair.either, self._destination.link
        user = submitter(original, await self._source.account_of(original), job.settings)
        await self._credentials.require_tokens(copy.tokens)
        if copy.sandboxed:
            proxy = await self._credentials.read_proxy(copy.shared_proxy)
            account = await self._owners.account_of(original)
            async with self._turns_to_spool[account]:
                if self._is_overtaken(job):
                    return Answer(Verdict.CONFLICT)
                return await link.spool(NewCopy(copy.ad, user, None, claim), account, proxy)
        key = (job.pair.id.cluster, job.state.route) if job.settings.shares_clusters else None
        return await link.submit(NewCopy(copy.ad, user, key, claim), user)

    async def _catch_up(self, job_id: JobId, copy_id: JobId | None) -> None:
        """It must not fail: the copy exists, and would be submitted again."""
        try:
            if self._source is self._destination:
                await self._source.catch_up(job_id, copy_id or job_id)
            else:
                await asyncio.gather(
                    self._source.catch_up(job_id), self._destination.catch_up(copy_id or job_id)
                )
            if copy_id and not self._parts.pairs.copy_of(job_id):
                await self._destination.audit()  # we may be reading another schedd's log
        except EvrouterError:
            await self._parts.queues.recovered()

    async def _finalize(self, job: Job, copy_id: JobId, hook: Hook | None) -> steps.Result:
        original, copy = job.pair.either, job.pair.copy or Ad()
        changes, refusal = dict[str, str](), None
        if hook:
            read_input = partial(finalize_input, original, copy)
            result = await self._owners.run_hook(hook, job.pair, job.state.route, read_input)
            verdict = after_finalize(hook, original, result, job.settings.max_reruns)
            if not isinstance(verdict, dict):
                return verdict
            changes, refusal = verdict, forged_owner(original, result.printed)
        try:
            if changes:
                edit = edits.while_ours(job, changes, as_owner=True)
                answer = await self._insist(partial(self._source.edit, edit))
                refusal = refusal or answer.refusal
            if refusal:
                self._parts.reporter.warn(job, "hook output refused", refusal)
            if is_sandboxed(copy):
                account = await self._owners.account_of(original)
                await self._insist(partial(self._destination.link.retrieve, copy_id, account))
        except (CallError, AccountError) as error:
            return Failure(f"the results of copy {copy_id} could not be fetched: {error}")
        return steps.Done()

    async def _insist(self, call: Callable[[], Awaitable[Result]]) -> Result:
        """It outlasts a schedd's absence, as starting the step again would repeat its hook."""
        while True:
            try:
                return await _a_few_attempts(call)()
            except UnreachableError:
                await self._parts.queues.recovered()
