"""Find a job's account, and run its hooks as that account."""

import contextlib
import logging
from collections.abc import Awaitable, Callable
from functools import partial

import tenacity

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, one_line, quote
from evrouter.classad.job import owner_of
from evrouter.classad.parsing import parse_long_form
from evrouter.classad.reach import QUICK_TEXT
from evrouter.config.hooks import Hook, HookType
from evrouter.engine.parts import Parts
from evrouter.hooks.protocol import (
    HookResult,
    after_translate,
    copy_input,
    has_left_something,
    left_by_translate,
    translate_input,
)
from evrouter.hooks.runner import BACK_OFF, HookCall, HookRunner
from evrouter.lifecycle.pair import Job, Pair
from evrouter.lifecycle.states import Ending
from evrouter.routes.configuration import Context
from evrouter.routes.final_ad import Translation, fresh_routing_id, routing_id
from evrouter.routes.route import Route
from evrouter.state.hook_inputs import FailedAttempt, Owed
from evrouter.workers.accounts import Account, AccountError, Accounts
from evrouter.workers.program import Fault, ProgramEnd

_KEPT_IN_HISTORY = 3000  # of a hook's standard error


class Owners:
    def __init__(self, parts: Parts, accounts: Accounts, hooks: HookRunner) -> None:
        self._parts, self._accounts, self._hooks = parts, accounts, hooks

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


def _ad(text: str, _: Context) -> Ad:
    return parse_long_form(text)
