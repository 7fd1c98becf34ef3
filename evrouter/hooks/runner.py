"""Run a hook as a job's account, under its keyword's concurrency limit, with retries."""

import contextlib
import fnmatch
import functools
import itertools
import os
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import tenacity

from evrouter.classad.ad import Ad, decode
from evrouter.concurrency import retried
from evrouter.config.hooks import Hook, HookType
from evrouter.hooks.persistent import PersistentHooks
from evrouter.hooks.protocol import HookResult, is_refusal, is_retried, read_output
from evrouter.hooks.slots import Slots
from evrouter.telemetry.metrics import Metrics
from evrouter.workers.accounts import Account
from evrouter.workers.program import ProgramEnd, run_program
from evrouter.workers.spawner import Spawner

BACK_OFF = tenacity.wait_exponential(max=60) + tenacity.wait_random(0, 0.5)


class HookCall(NamedTuple):
    hook: Hook
    account: Account
    routing_id: str
    # Called only when the hook starts: a queue of waiting hooks holds no ads, and none is stale.
    read_input: Callable[[], bytes]
    parse: Callable[[str], Awaitable[Ad]]
    report: Callable[[int, bytes, ProgramEnd], Awaitable[None]]  # each attempt's number and input
    before_first: Callable[[], Awaitable[None]] | None = None  # once it has its slot
    is_final: Callable[[HookResult], bool] = lambda _: False  # though it could be retried


class HookRunner:
    def __init__(self, spawner: Spawner, metrics: Metrics, *, vet: bool = True) -> None:
        """With `vet`, a file that other users could replace is not run."""
        self._spawner, self._metrics, self._vet = spawner, metrics, vet
        self._slots: defaultdict[str, Slots] = defaultdict(Slots)
        self.persistent = PersistentHooks(spawner, vet=vet)

    async def run(self, call: HookCall) -> HookResult:
        """The result of the first attempt that needs no retry, or of the last."""
        hook, numbers = call.hook, itertools.count(1)
        return await retried(
            lambda: self._attempt(call, next(numbers)),
            lambda result: is_retried(hook.type, result.end) and not call.is_final(result),
            tenacity.stop_after_attempt(hook.attempts),
            BACK_OFF,
        )

    async def _attempt(self, call: HookCall, number: int) -> HookResult:
        hook, metrics = call.hook, self._metrics
        labels, is_update = (hook.keyword, hook.type.value), hook.type is HookType.UPDATE
        slot = self._slots[hook.keyword.lower()].one(
            hook.concurrency, call.account.name, update=is_update
        )
        async with contextlib.AsyncExitStack() as stack:
            with metrics.hooks_queued.labels(*labels).track_inprogress():
                await stack.enter_async_context(slot)
            stack.enter_context(metrics.hooks_running.labels(*labels).track_inprogress())
            if number > 1:
                metrics.hook_retries.labels(*labels).inc()
            elif call.before_first:
                await call.before_first()
            started, stdin = time.monotonic(), call.read_input()
            end = await self._execute(call, number, stdin)
            metrics.hook_duration.labels(*labels).observe(time.monotonic() - started)
        result = await read_output(hook.type, end, call.parse)
        if result.end.fault and not is_refusal(hook.type, result.end):
            metrics.hook_failures.labels(*labels, result.end.fault.value).inc()
        await call.report(number, stdin, result.end)
        return result

    async def _execute(self, call: HookCall, number: int, stdin: bytes) -> ProgramEnd:
        hook, environment = call.hook, _environment(call.hook.environment)
        if hook.persistent:
            request = {"input": decode(stdin), "attempt": number, "routing_id": call.routing_id}
            return await self.persistent.ask(hook, call.account, environment, request)
        environment = environment | {
            "EVROUTER_ATTEMPT": str(number),
            "EVROUTER_ROUTING_ID": call.routing_id,
        }
        return await run_program(
            self._spawner,
            call.account,
            [hook.path],
            environment,
            stdin,
            hook.timeout,
            vet=self._vet,
        )


@functools.cache
def _environment(patterns: tuple[str, ...]) -> dict[str, str]:
    return {
        name: os.environ[name] for each in patterns for name in fnmatch.filter(os.environ, each)
    }
