"""Carry out one step, and return once its effect is in view."""

import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

import tenacity

from evrouter.ads.ad import Ad
from evrouter.ads.edit import Verdict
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
from evrouter.pairs import claiming, steps
from evrouter.pairs.endings import Ending, Outcome
from evrouter.pairs.foreign_values import forged_owner, hook_changes
from evrouter.pairs.memory import Stage
from evrouter.pairs.pair import is_sandboxed
from evrouter.pairs.situation import Situation
from evrouter.processes.accounts import AccountError
from evrouter.schedd.calls import CallError

Result = TypeVar("Result")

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
        pair = now.pair
        original, copy = pair.original or Ad(), pair.copy or Ad()
        match step:
            case steps.Edit():
                await self._edit(step, now)
            case steps.Translate() | steps.Submit() | steps.EditInPlace():
                return await self._apply_route(step, now, original)
            case steps.Finalize(copy_id):
                return await self._finalize(now, original, copy_id, copy)
            case steps.Cleanup():
                hook = now.hooks.hooks[HookType.CLEANUP]
                await self._owners.run_hook(hook, now, lambda: copy_input(copy))
                now.memory.note(step, lambda: None)
            case steps.Log():
                await self._logs.write(step, now, original)
                now.memory.note(step, lambda: None)
            case steps.AwaitExit(copy_id):
                await self._queues.destination.look_closely(copy_id)
        return None

    async def _edit(self, step: steps.Edit, now: Situation) -> None:
        view = self._queues.destination if step.of_copy else self._queues.source
        answer = await view.edit(step.edit)
        if answer.verdict is Verdict.REFUSED:
            raise CallError(answer.refusal)
        if answer.refusal:
            self._reporter.note(now, "edit refused", answer.refusal, logging.WARNING)
        if answer.verdict is Verdict.DONE:
            now.memory.note(step, lambda: self._queues.source.get(now.pair.job))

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
        changes, refusal = {}, None
        if hook := now.hooks.hooks.get(HookType.FINALIZE):
            # Hooks expect a completed original, but users must not see one before it is whole.
            given = original.with_values({"JobStatus": str(Status.COMPLETED)})
            result = await self._owners.run_hook(hook, now, lambda: finalize_input(given, copy))
            if is_retried(hook.type, result.outcome):
                return self._hold(now, f"{hook.setting} {result.outcome}")
            if result.outcome.fault:
                return Ending(Outcome.REROUTED, f"{hook.setting} {result.outcome}")
            result.printed.discard("JobStatus")
            changes, refusal = (
                hook_changes(given, result.printed),
                forged_owner(given, result.printed),
            )
        try:
            if changes:
                edit = claiming.while_ours(now, {**changes}, as_owner=True)
                answer = await _a_few_attempts(lambda: self._queues.source.edit(edit))
                refusal = refusal or answer.refusal
            if refusal:
                self._reporter.note(now, "hook output refused", refusal, logging.WARNING)
            if is_sandboxed(copy):
                link, account = (
                    self._queues.destination.link,
                    await self._owners.account_of(original),
                )
                await _a_few_attempts(lambda: link.retrieve(copy_id, account))
        except (CallError, AccountError) as error:
            return self._hold(now, f"the results of copy {copy_id} could not be fetched: {error}")
        now.memory.stage = Stage.FINALIZED
        return None

    def _hold(self, now: Situation, reason: str) -> Ending | None:
        now.memory.hold_reason = reason
        self._reporter.note(now, "held with its finished copy", reason, logging.WARNING)
        return None
