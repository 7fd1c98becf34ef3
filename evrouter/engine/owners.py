"""What is done as a job's account: running its hooks, and writing to its logs."""

import asyncio
import contextlib
import errno
import logging
from collections.abc import Awaitable, Callable
from functools import partial

import tenacity

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, one_line, quote
from evrouter.classad.job import JobId, owner_of
from evrouter.classad.parsing import parse_long_form
from evrouter.classad.reach import QUICK_TEXT
from evrouter.concurrency import Batcher
from evrouter.config.hooks import Hook, HookType
from evrouter.engine.parts import Parts
from evrouter.errors import CallError
from evrouter.hooks.protocol import (
    HookResult,
    after_translate,
    copy_input,
    has_left_something,
    left_by_translate,
    translate_input,
)
from evrouter.hooks.runner import BACK_OFF, HookCall, HookRunner
from evrouter.lifecycle import steps
from evrouter.lifecycle.pair import Job, Pair
from evrouter.lifecycle.states import Ending, Logged
from evrouter.routes.configuration import Context
from evrouter.routes.final_ad import Translation, fresh_routing_id, routing_id
from evrouter.routes.route import Route
from evrouter.state.hook_inputs import FailedAttempt, Owed
from evrouter.userlog.append import LogError, append_all
from evrouter.userlog.entries import Entry, entries_for
from evrouter.userlog.events import FINAL_EVENTS, Attributes, Kind
from evrouter.workers.accounts import Account, AccountError, Accounts
from evrouter.workers.pool import Call
from evrouter.workers.program import Fault, ProgramEnd

_FEW_ATTEMPTS = 3
_KEPT_IN_HISTORY = 3000  # of a hook's standard error


class Owners:
    def __init__(self, parts: Parts, accounts: Accounts, hooks: HookRunner) -> None:
        self._parts, self._accounts, self._hooks = parts, accounts, hooks
        self._locking = parts.configuration.settings.locking
        self._appends: dict[Account, Batcher[Entry, LogError | None]] = {}

    async def account_of(self, ad: Ad) -> Account:
        """Raises AccountError."""
        return await self._accounts.named(await self._parts.queues.source.account_of(ad))

    async def translate(
        self, hook: Hook, job: Job, route: Route, given: Ad
    ) -> Translation | Ending:
        """From before it starts, the hook is owed its cleanup."""
        pair, inputs = job.pair, self._parts.hook_inputs
        read_input = partial(translate_input, route, given)
        if not job.settings.hooks.get(hook.keyword, HookType.CLEANUP):
            result = await self.run_hook(hook, pair, route.name, read_input)
            return after_translate(hook, given, result)
        account = await self._parts.queues.source.account_of(pair.either)
        owed = Owed(hook.keyword, route.name, one_line(account), fresh_routing_id())

        def run(call: HookCall) -> Awaitable[HookResult]:
            return self._hooks.run(
                call._replace(
                    before_first=lambda: inputs.owe(pair.id, owed, copy_input(given)),
                    # Another attempt would book another machine, and cleanup would know of one.
                    is_final=partial(has_left_something, given),
                )
            )

        result = await self.run_hook(hook, pair, route.name, read_input, owed, run)
        if result.printed:
            await inputs.owe(pair.id, owed, copy_input(left_by_translate(given, result)))
        verdict = after_translate(hook, given, result)
        if isinstance(verdict, Translation):
            return verdict._replace(routing_id=owed.routing_id)
        return verdict

    async def clean_up(self, hook: Hook | None, job: Job) -> None:
        """Its input is the copy, or else what translate printed, or else what translate read."""
        pair, inputs = job.pair, self._parts.hook_inputs
        owed, has_copy = inputs.owed.get(pair.id), pair.copy and "Owner" in pair.copy
        if hook:
            stdin = await inputs.input_owed(pair.id) if owed and not has_copy else None
            route = owed.route if owed else job.state.route
            await self.run_hook(
                hook, pair, route, lambda: stdin or copy_input(pair.copy or Ad()), owed
            )
        if owed:
            await inputs.settle(pair.id)

    async def run_hook(
        self,
        hook: Hook,
        pair: Pair,
        route: str,
        read_input: Callable[[], bytes],
        owed: Owed | None = None,
        run: Callable[[HookCall], Awaitable[HookResult]] | None = None,
    ) -> HookResult:
        ad = pair.either or Ad.of({"Owner": quote(owed.account if owed else "")})
        of_copy = pair.copy and pair.copy.string(attr.ROUTING_ID)
        identity = one_line(owed.routing_id if owed else of_copy or routing_id(ad), 64)

        async def report(attempt: int, stdin: bytes, end: ProgramEnd) -> None:
            if end.fault and stdin:
                failed = FailedAttempt(one_line(owner_of(ad)), account.name, identity, stdin)
                await self._parts.hook_inputs.keep_failed(pair.id, hook.type, failed)
            what = f"{hook.type} hook {'failed' if end.fault else 'ran'}"
            which = f"{hook.keyword}, attempt {attempt} of {hook.attempts}"
            said = end.stderr.strip()[-_KEPT_IN_HISTORY:]
            detail = ": ".join(filter(None, (which, end.detail, said)))
            level = logging.WARNING if end.fault else logging.INFO if said else logging.DEBUG
            # Update hooks come on a timer, and would crowd all else out of the history.
            series = which if hook.type is HookType.UPDATE else None
            about = pair if pair.either else Pair(pair.id, ad)
            self._parts.reporter.note(about, route, what, detail, level, series)

        async def parse(text: str) -> Ad:
            if len(text) <= QUICK_TEXT:
                return parse_long_form(text)
            return await self._parts.evaluations.in_worker(owner_of(ad), partial(_ad, text))

        try:
            account = await self._account_for(hook, ad, owed)
        except AccountError as error:
            end = ProgramEnd(Fault.SPAWN, f"could not be started: {error}")
            await report(hook.attempts, b"", end)
            return HookResult(end, Ad())
        call = HookCall(hook, account, identity, read_input, parse, report)
        return await (run or self._hooks.run)(call)

    async def _account_for(self, hook: Hook, ad: Ad, owed: Owed | None) -> Account:
        """The directory service may be down. A cleanup that is owed waits long for it."""
        name = owed.account if owed else await self._parts.queues.source.account_of(ad)
        with contextlib.suppress(AccountError):
            return await self._accounts.named(name)
        return await tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(AccountError),
            stop=tenacity.stop_after_delay(self._parts.configuration.settings.stuck_after)
            if owed and hook.type is HookType.CLEANUP
            else tenacity.stop_after_attempt(hook.attempts),
            wait=BACK_OFF,
            reraise=True,
        )(self._accounts.named, name)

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
