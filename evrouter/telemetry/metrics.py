"""The counters and histograms. Label values come from the configuration, never from a job."""

import asyncio
import contextlib
import time

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

_FAST = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_SLOW = (*_FAST[2:], 60, 120, 300, 600, 1800)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        counter, gauge, histogram = self._counter, self._gauge, self._histogram

        self.routed = counter("jobs_routed", "Copies submitted and jobs edited in place.", "route")
        self.finished = counter(
            "jobs_finished", "Jobs whose routing has ended.", "route", "outcome"
        )
        self.latency = histogram(
            "routing_latency_seconds", "From choosing a route to the copy.", _SLOW, "route"
        )
        self.undone = counter("edits_undone", "Jobs whose edits in place were undone.", "route")
        self.passed_on = counter("edits_passed_on", "Edits of originals sent to copies.", "route")
        self.user_log_errors = counter("user_log_errors", "Events that could not be written.")

        hook = ("keyword", "hook")
        self.hook_duration = histogram("hook_duration_seconds", "One attempt.", _SLOW, *hook)
        self.hook_failures = counter("hook_failures", "Failed attempts.", *hook, "reason")
        self.hook_retries = counter("hook_retries", "Attempts after the first.", *hook)
        self.hooks_running = gauge("hooks_running", "Hooks that are running.", *hook)
        self.hooks_queued = gauge("hooks_queued", "Hooks that wait for a free slot.", *hook)

        self.events = counter("events_read", "Events read from the job event log.", "schedd")
        self.log_gaps = counter("log_gaps", "Times that part of a log was missed.", "schedd", "log")
        self.schedd_duration = histogram(
            "schedd_call_duration_seconds", "One batched call by a worker.", _FAST, "call"
        )
        self.schedd_errors = counter("schedd_call_errors", "Batched calls that failed.", "call")
        self.corrections = counter(
            "safety_net_corrections", "Jobs that a full query showed to be misread.", "schedd"
        )

        self.looks = counter("looks", "Times that a job was looked at.")
        self.steps = counter("reconcile", "Steps carried out, by result.", "result")
        self.loop_lag = histogram("event_loop_lag_seconds", "How late a timer fired.", _FAST)

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(name, text, labels, namespace="evrouter", registry=self.registry)

    def _gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(name, text, labels, namespace="evrouter", registry=self.registry)

    def _histogram(
        self, name: str, text: str, buckets: tuple[float, ...], *labels: str
    ) -> Histogram:
        return Histogram(
            name, text, labels, namespace="evrouter", registry=self.registry, buckets=buckets
        )


_AT_REST, _UNDER_LOAD = 10, 0.02
_BUSY_SHARE = 0.2


async def watch_loop_lag(metrics: Metrics, is_busy: asyncio.Event) -> None:
    """Often enough to catch every stall under load, and seldom enough to cost nothing at rest."""
    while True:
        started, cpu = time.monotonic(), time.thread_time()
        await asyncio.sleep(_UNDER_LOAD)
        elapsed = time.monotonic() - started
        metrics.loop_lag.observe(elapsed - _UNDER_LOAD)
        if time.thread_time() - cpu < _BUSY_SHARE * elapsed:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_AT_REST):
                    await is_busy.wait()
