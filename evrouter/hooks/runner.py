"""Run a hook as a job's owner, under its keyword's cap, with retries."""

import asyncio
import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import tenacity

from evrouter.ads.ad import Ad
from evrouter.ads.encoding import decode
from evrouter.ads.long_form import parse_long_form
from evrouter.ads.parsing import ExpressionError
from evrouter.concurrency.attempts import attempts
from evrouter.config.hooks import Hook, HookType
from evrouter.hooks.protocol import is_retried
from evrouter.hooks.slots import Slots
from evrouter.processes.accounts import Account
from evrouter.processes.program import Fault, Outcome, run_program
from evrouter.processes.spawner import Spawner
from evrouter.telemetry.metrics import Metrics

# All that a hook gets of the daemon's environment.
_PASSED_ON = ("PATH", "CONDOR_CONFIG", "LANG", "TZ")
_PARSED_OFF_THE_LOOP = 256 << 10


@dataclass(frozen=True)
class HookCall:
    hook: Hook
    owner: Account
    routing_id: str
    # Called only when the hook starts: a queue of waiting hooks holds no ads, and none is stale.
    read_input: Callable[[], bytes]
    report: Callable[[int, Outcome], None]  # each attempt's number and outcome


@dataclass(frozen=True)
class HookResult:
    outcome: Outcome
    printed: Ad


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
        return await attempts(
            retrying, lambda: self._attempt(call, retrying.statistics["attempt_number"])
        )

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
        result = await _read_output(hook.type, outcome)
        if result.outcome.fault:
            metrics.hook_failures.labels(*labels, result.outcome.fault.value).inc()
        call.report(number, result.outcome)
        return result

    async def _execute(self, call: HookCall, number: int) -> Outcome:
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


async def _read_output(hook: HookType, outcome: Outcome) -> HookResult:
    if outcome.fault or hook is HookType.CLEANUP:
        return HookResult(outcome, Ad())
    text = decode(outcome.stdout)
    try:
        if len(text) > _PARSED_OFF_THE_LOOP:
            printed = await asyncio.to_thread(parse_long_form, text)
        else:
            printed = parse_long_form(text)
    except ExpressionError as error:
        return HookResult(replace(outcome, fault=Fault.OUTPUT, detail=f"printed {error}"), Ad())
    if hook is HookType.TRANSLATE and not printed:
        return HookResult(replace(outcome, fault=Fault.OUTPUT, detail="printed no ad"), printed)
    return HookResult(outcome, printed)
