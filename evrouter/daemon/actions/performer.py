"""Carry out one step, and return once its effect is in view."""

import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

import tenacity

from evrouter.ads.ad import Ad
from evrouter.ads.edit import EditStage
from evrouter.ads.encoding import one_line
from evrouter.ads.job import JobId, Status
from evrouter.concurrency.attempts import attempts
from evrouter.config.hooks import HookType
from evrouter.daemon.actions.owners import Owners
from evrouter.daemon.actions.reporter import Reporter
from evrouter.daemon.actions.routing_steps import RoutingSteps
from evrouter.daemon.actions.user_logs import UserLogs
from evrouter.daemon.configuration import Configuration
from evrouter.daemon.tracking.queues import Queues
from evrouter.hooks.protocol import copy_input, finalize_input, is_retried
from evrouter.pairs import attributes as attr
from evrouter.pairs import steps
from evrouter.pairs.endings import Ending, Outcome
from evrouter.pairs.foreign_values import hook_changes
from evrouter.pairs.memory import Stage
from evrouter.pairs.pair import account_of, is_sandboxed
from evrouter.pairs.situation import Situation
from evrouter.processes.accounts import AccountError
from evrouter.schedd.calls import NO_ANSWER, NO_SUCH_JOB, JobEdit
from evrouter.schedd.workers import CallError

Result = TypeVar("Result")

# A job goes on without these if the schedd refuses them.
_DISPENSABLE = (steps.Purpose.MIRROR, steps.Purpose.RECORD, steps.Purpose.PASS_ON_POLICY)
# Made once: it refers to itself, so only a garbage collection would free it.
_AFTER_A_FAILED_CALL = tenacity.retry_if_exception_type(CallError)


def _a_few_attempts(attempt: Callable[[], Awaitable[Result]]) -> Awaitable[Result]:
    policy = tenacity.AsyncRetrying(
        retry=_AFTER_A_FAILED_CALL,
        stop=tenacity.stop_after_attempt(3),
        wait=tenacity.wait_exponential(multiplier=0.5),
        reraise=True,
    )
    return attempts(policy, attempt)


class Performer:
    def __init__(
        self,
        configuration: Configuration,
        queues: Queues,
        owners: Owners,
        routing: RoutingSteps,
        reporter: Reporter,
    ) -> None:
        self._configuration, self._queues, self._owners = configuration, queues, owners
        self._routing, self._reporter = routing, reporter
        self._logs = UserLogs(owners, reporter)

    async def perform(self, step: steps.Action, now: Situation) -> Ending | None:
        """Returns the ending that the step has brought about, if any."""
        pair, source, destination = now.pair, self._queues.source, self._queues.destination
        original, copy = pair.original or Ad(), pair.copy or Ad()
        match step:
            case steps.Edit():
                await self._edit(step, now)
            case steps.Translate() | steps.Submit() | steps.EditInPlace():
                return await self._apply_route(step, now, original)
            case steps.ResumeEdit():
                await self._routing.resume_edit(now, original)
            case steps.Finalize(copy_id):
                return await self._finalize(now, original, copy_id, copy)
            case steps.Cleanup():
                hook = now.hooks.hooks[HookType.CLEANUP]
                await self._owners.run_hook(hook, now, lambda: copy_input(copy))
            case steps.Log():
                await self._logs.write(step, now, original)
            case steps.RemoveCopy(job, reason, only_if):
                await destination.link.remove(job, reason, only_if=only_if)
                await destination.look_closely(job, attr.ROUTED_BY, unless_status=Status.REMOVED)
            case steps.RemoveOriginal(reason, force):
                await source.link.remove(pair.job, one_line(reason), force=force)
                await source.look_closely(pair.job, attr.MANAGED, unless_status=Status.REMOVED)
            case steps.AwaitExit(job, of_copy=True):
                await destination.look_closely(job, attr.ROUTED_BY)
            case steps.AwaitExit(job):
                await source.look_closely(job, attr.MANAGED)
        return None

    async def _edit(self, step: steps.Edit, now: Situation) -> None:
        view = self._queues.destination if step.of_copy else self._queues.source
        edit = JobEdit(step.job, step.stages)
        if step.purpose is steps.Purpose.MIRROR:
            refusal = await view.link.edit_later(edit, account_of(now.pair.original or Ad()))
        elif step.purpose is steps.Purpose.PASS_ON_POLICY:
            refusal = await self._owners.edit(view, step.job, now.pair.copy or Ad(), step.stages)
        else:
            refusal = await view.link.edit(edit)
        await view.catch_up(step.job)
        if refusal == NO_SUCH_JOB:
            view.changes.remove(step.job)
        elif refusal and refusal != NO_ANSWER and step.purpose in _DISPENSABLE:
            self._reporter.note(now, "edit refused", refusal, logging.WARNING)
        elif refusal:
            raise CallError(refusal)

    async def _apply_route(self, step: steps.Action, now: Situation, original: Ad) -> Ending | None:
        route = self._configuration.table.route(now.memory.route)
        if route is None:
            return Ending(Outcome.ABANDONED, "its route has been deleted")
        if isinstance(step, steps.Translate):
            return await self._routing.translate(now, original, route)
        if isinstance(step, steps.Submit):
            return await self._routing.submit(now, original, route)
        return await self._routing.edit_in_place(now, original, route)

    async def _finalize(
        self, now: Situation, original: Ad, copy_id: JobId, copy: Ad
    ) -> Ending | None:
        changes = {}
        if hook := now.hooks.hooks.get(HookType.FINALIZE):
            # Hooks expect a completed original, but users must not see one before it is whole.
            given = original.with_values({"JobStatus": str(Status.COMPLETED)})
            result = await self._owners.run_hook(hook, now, lambda: finalize_input(given, copy))
            if is_retried(hook.type, result.outcome):
                return self._hold(now, f"{hook.setting} {result.outcome}")
            if result.outcome.fault:
                return Ending(Outcome.REROUTED, f"{hook.setting} {result.outcome}")
            result.printed.discard("JobStatus")
            changes = hook_changes(given, result.printed)
        try:
            if changes:
                edit = (self._queues.source, now.pair.job, original, [EditStage(changes)])
                if refusal := await _a_few_attempts(lambda: self._owners.edit(*edit)):
                    self._reporter.note(now, "hook output refused", refusal, logging.WARNING)
            if is_sandboxed(copy):
                calls = await self._owners.calls_for(original)
                await _a_few_attempts(lambda: calls.retrieve(copy_id))
        except (CallError, AccountError) as error:
            return self._hold(now, f"the results of copy {copy_id} could not be fetched: {error}")
        now.memory.stage = Stage.FINALIZED
        return None

    def _hold(self, now: Situation, reason: str) -> Ending | None:
        now.memory.hold_reason = reason
        self._reporter.note(now, "held with its finished copy", reason, logging.WARNING)
        return None
