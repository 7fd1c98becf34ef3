"""What is done as a job's account: running its hooks, and writing to its logs."""

import asyncio
import errno
import logging
from collections.abc import Callable
from functools import partial

import tenacity

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad
from evrouter.classad.job import JobId, owner_of
from evrouter.classad.parsing import parse_long_form
from evrouter.classad.reach import QUICK_TEXT
from evrouter.concurrency import Batcher
from evrouter.config.hooks import Hook, HookType
from evrouter.engine.parts import Parts
from evrouter.errors import CallError
from evrouter.hooks.runner import HookCall, HookResult, HookRunner
from evrouter.lifecycle import steps
from evrouter.lifecycle.pair import Job, Pair
from evrouter.lifecycle.states import Logged
from evrouter.routes.configuration import Context
from evrouter.routes.final_ad import routing_id
from evrouter.userlog.append import LogError, append_all
from evrouter.userlog.entries import Entry, entries_for
from evrouter.userlog.events import FINAL_EVENTS, Attributes, Kind
from evrouter.workers.accounts import Account, AccountError, Accounts
from evrouter.workers.pool import Call
from evrouter.workers.program import Fault, ProgramEnd

_FEW_ATTEMPTS = 3


class Owners:
    def __init__(self, parts: Parts, accounts: Accounts, hooks: HookRunner) -> None:
        self._parts, self._accounts, self._hooks = parts, accounts, hooks
        self._locking = parts.configuration.settings.locking
        self._appends: dict[Account, Batcher[Entry, LogError | None]] = {}

    async def account_of(self, ad: Ad) -> Account:
        """Raises AccountError."""
        return await self._accounts.named(await self._parts.queues.source.account_of(ad))

    async def run_hook(
        self, hook: Hook, pair: Pair, route: str, read_input: Callable[[], bytes]
    ) -> HookResult:
        def report(attempt: int, outcome: ProgramEnd) -> None:
            what = f"{hook.type} hook {'failed' if outcome.fault else 'ran'}"
            which = f"{hook.keyword}, attempt {attempt} of {hook.attempts}"
            said = outcome.stderr.strip()[-800:]
            detail = ": ".join(filter(None, (which, outcome.detail, said)))
            level = logging.WARNING if outcome.fault else logging.INFO if said else logging.DEBUG
            # Update hooks come on a timer, and would crowd all else out of the history.
            series = which if hook.type is HookType.UPDATE else None
            self._parts.reporter.note(pair, route, what, detail, level, series)

        async def parse(text: str) -> Ad:
            if len(text) <= QUICK_TEXT:
                return parse_long_form(text)
            return await self._parts.evaluations.in_worker(
                owner_of(pair.either), partial(_ad, text)
            )

        try:
            account = await self.account_of(pair.either)
        except AccountError as error:
            outcome = ProgramEnd(Fault.SPAWN, f"could not be started: {error}")
            report(1, outcome)
            return HookResult(outcome, Ad())
        identity = (pair.copy and pair.copy.string(attr.ROUTING_ID)) or routing_id(pair.either)
        return await self._hooks.run(
            HookCall(hook, account, identity[:64], read_input, parse, report)
        )

    async def write_event(self, step: steps.Log, job: Job) -> Logged:
        ad, known = job.pair.either.with_values(step.values), job.state.logged

        def is_worth_another(retry: tenacity.RetryCallState) -> bool:
            errors: list[LogError] = retry.outcome.result() if retry.outcome else []
            is_early = retry.attempt_number < _FEW_ATTEMPTS
            worker_failed = any(error.errno == errno.ECHILD for error in errors)
            if not errors or step.kind not in FINAL_EVENTS:
                return worker_failed and is_early
            # DAGMan would wait for ever without this one. Only a log that never worked is hopeless.
            hopeful = (
                worker_failed
                or known is None
                or known.has_worked
                or any(e.may_pass for e in errors)
            )
            if hopeful and retry.attempt_number == _FEW_ATTEMPTS:
                self._parts.reporter.warn(job, "waiting for its log", errors[0].message)
            return bool(hopeful) and (retry.seconds_since_start or 0) < job.settings.stuck_after

        back_off = tenacity.wait_exponential(multiplier=0.5, max=30)
        async for attempt in tenacity.AsyncRetrying(retry=is_worth_another, wait=back_off):
            once = known is None or attempt.retry_state.attempt_number > 1
            errors = await self._append(ad, partial(_entries, step.kind, job.pair.id, ad, once))
            attempt.retry_state.set_result(errors)
        for error in errors:
            self._parts.metrics.user_log_errors.inc()
            self._parts.reporter.warn(
                job, f"{step.kind.name.lower()} event not written", error.message
            )
        return Logged(step.kind, has_worked=not errors)

    async def _append(self, ad: Ad, make: Callable[[Context], list[Entry]]) -> list[LogError]:
        try:
            if not (entries := await self._parts.evaluations.run(owner_of(ad), make)):
                return []
            account = await self.account_of(ad)
            if account not in self._appends:
                self._appends[account] = Batcher(partial(self._append_batch, account))
            return list(filter(None, await asyncio.gather(*map(self._appends[account], entries))))
        except (CallError, AccountError) as error:
            return [LogError(errno.ECHILD if isinstance(error, CallError) else None, str(error))]

    async def _append_batch(self, account: Account, entries: list[Entry]) -> list[LogError | None]:
        work, result = partial(append_all, entries, self._locking), list[LogError | None]
        return await self._parts.workers.call(
            Call.APPEND_TO_LOGS, work, result, "logs", account, 60
        )


def _ad(text: str, _: Context) -> Ad:
    return parse_long_form(text)


def _entries(kind: Kind, job: JobId, ad: Ad, once: bool, context: Context) -> list[Entry]:
    return entries_for(kind, job, Attributes(ad, context.evaluator), context.now, once=once)
