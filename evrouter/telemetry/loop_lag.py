"""Measure how long the event loop keeps a timer waiting."""

import asyncio
import time

from evrouter.telemetry.metrics import Metrics

_AT_REST, _UNDER_LOAD = 0.5, 0.02
_BUSY_SHARE = 0.02


async def watch_loop_lag(metrics: Metrics) -> None:
    """Often enough to catch every stall under load, and seldom enough to cost nothing at rest."""
    interval = _UNDER_LOAD
    while True:
        started, cpu = time.monotonic(), time.thread_time()
        await asyncio.sleep(interval)
        elapsed = time.monotonic() - started
        metrics.loop_lag.observe(elapsed - interval)
        busy = time.thread_time() - cpu > _BUSY_SHARE * elapsed
        interval = _UNDER_LOAD if busy else _AT_REST
