"""Run a hook as a job's account, under its keyword's concurrency limit, with retries."""

import asyncio
import contextlib
import itertools
import os
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import tenacity

from evrouter.classad.ad import Ad, decode
from evrouter.config.hooks import Hook, HookType
from evrouter.errors import EvrouterError
from evrouter.hooks.protocol import is_retried
from evrouter.telemetry.metrics import Metrics
from evrouter.workers.accounts import Account
from evrouter.workers.program import Fault, ProgramEnd, run_program
from evrouter.workers.spawner import Spawner

# All that a hook gets of the daemon's environment.
_PASSED_ON = ("PATH", "CONDOR_CONFIG", "LANG", "TZ")


@dataclass(frozen=True)
class HookCall:
    hook: Hook
    owner: Account
    routing_id: str
    # Called only when the hook starts: a queue of waiting hooks holds no ads, and none is stale.
    read_input: Callable[[], bytes]
    parse: Callable[[str], Awaitable[Ad]]
    report: Callable[[int, ProgramEnd], None]  # each attempt's number and outcome


class HookResult(NamedTuple):
    outcome: ProgramEnd
    printed: Ad


class Slots:
    """Update hooks, which never let up, get at most half of the slots and wait behind others."""

    def __init__(self) -> None:
        self._cap = 1
        self._running = {False: 0, True: 0}
        self._waiting: dict[bool, deque[asyncio.Future[None]]] = {False: deque(), True: deque()}

    @contextlib.asynccontextmanager
    async def one(self, cap: int, *, update: bool) -> AsyncIterator[None]:
        self._cap = cap  # a reload may have changed it
        slot = asyncio.get_running_loop().create_future()
        self._waiting[update].append(slot)
        self._hand_out()
        try:
            await slot
            yield
        finally:
            if slot.done() and not slot.cancelled():
                self._running[update] -= 1
                self._hand_out()

    def _hand_out(self) -> None:
        for update, share in ((False, self._cap), (True, max(1, self._cap // 2))):
            waiting = self._waiting[update]
            while (
                waiting
                and self._running[update] < share
                and sum(self._running.values()) < self._cap
            ):
                slot = waiting.popleft()
                if not slot.done():
                    self._running[update] += 1
                    slot.set_result(None)


class HookRunner:
    def __init__(self, spawner: Spawner, metrics: Metrics) -> None:
        self._spawner, self._metrics = spawner, metrics
        self._slots: defaultdict[str, Slots] = defaultdict(Slots)
        self._environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}

    async def run(self, call: HookCall) -> HookResult:
        """The result of the first attempt that needs no retry, or of the last."""
        hook = call.hook
        retrying = tenacity.AsyncRetrying(
            stop=tenacity.stop_after_attempt(hook.attempts),
            wait=tenacity.wait_exponential(max=60) + tenacity.wait_random(0, 0.5),
            retry=tenacity.retry_if_result(lambda result: is_retried(hook.type, result.outcome)),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        numbers = itertools.count(1)

        async def attempt() -> HookResult:
            return await self._attempt(call, next(numbers))

        return await retrying(attempt)

    async def _attempt(self, call: HookCall, number: int) -> HookResult:
        hook, metrics = call.hook, self._metrics
        labels = (hook.keyword, hook.type.value)
        slot = self._slots[hook.keyword.lower()].one(
            hook.concurrency, update=hook.type is HookType.UPDATE
        )
        async with contextlib.AsyncExitStack() as stack:
            with metrics.hooks_queued.labels(*labels).track_inprogress():
                await stack.enter_async_context(slot)
            stack.enter_context(metrics.hooks_running.labels(*labels).track_inprogress())
            if number > 1:
                metrics.hook_retries.labels(*labels).inc()
            started = time.monotonic()
            outcome = await self._execute(call, number)
            metrics.hook_duration.labels(*labels).observe(time.monotonic() - started)
        result = await _read_output(call, outcome)
        if result.outcome.fault:
            metrics.hook_failures.labels(*labels, result.outcome.fault.value).inc()
        call.report(number, result.outcome)
        return result

    async def _execute(self, call: HookCall, number: int) -> ProgramEnd:
        environment = self._environment | {
            "EVROUTER_ATTEMPT": str(number),
            "EVROUTER_ROUTING_ID": call.routing_id,
        }
        return await run_program(
            self._spawner,
            call.owner,
            [call.hook.path],
            environment,
            call.read_input(),
            call.hook.timeout,
            vet=True,
        )


async def _read_output(call: HookCall, outcome: ProgramEnd) -> HookResult:
    hook = call.hook.type
    if outcome.fault or hook is HookType.CLEANUP:
        return HookResult(outcome, Ad())
    try:
        printed = await call.parse(decode(outcome.stdout))
    except EvrouterError as error:
        return HookResult(replace(outcome, fault=Fault.OUTPUT, detail=f"printed {error}"), Ad())
    if hook is HookType.TRANSLATE and not printed:
        return HookResult(replace(outcome, fault=Fault.OUTPUT, detail="printed no ad"), printed)
    return HookResult(outcome, printed)
