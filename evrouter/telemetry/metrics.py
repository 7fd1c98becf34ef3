"""Every Prometheus metric. Label values come from the configuration, never from a job."""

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
        self.finished = counter("jobs_finished", "Jobs let go, by outcome.", "route", "outcome")
        self.pairs = gauge("pairs", "Jobs that hold a place on a route.", "route", "state")
        self.latency = histogram(
            "routing_latency_seconds", "From choosing a route to the copy.", _SLOW, "route"
        )
        self.route_use = gauge("route_usage", "Jobs counted against a limit.", "route", "limit")
        self.route_limit = gauge("route_limit", "A route's limit; +Inf if none.", "route", "limit")
        self.throttled = gauge("route_throttled", "1 while failures slow a route.", "route")
        self.paused = gauge("route_paused", "1 while a route is paused.", "route")
        self.waiting = gauge("waiting_jobs", "Idle jobs that are not routed yet.", "reason")
        self.oldest_waiting = gauge(
            "waiting_oldest_age_seconds", "How long the oldest waiting job has been idle.", "reason"
        )
        self.stuck = gauge("stuck_pairs", "Jobs whose next step has made no progress for a while.")
        self.user_log_errors = counter("user_log_errors", "Events that could not be written.")

        hook = ("keyword", "hook")
        self.hook_duration = histogram("hook_duration_seconds", "One attempt.", _SLOW, *hook)
        self.hook_failures = counter("hook_failures", "Failed attempts.", *hook, "reason")
        self.hook_retries = counter("hook_retries", "Attempts after the first.", *hook)
        self.hooks_running = gauge("hooks_running", "Hooks that are running.", *hook)
        self.hooks_queued = gauge("hooks_queued", "Hooks that wait for a free slot.", *hook)
        self.hook_limit = gauge("hook_concurrency_limit", "Slots of a keyword.", "keyword")

        self.events = counter("events_read", "Events read from the job event log.", "schedd")
        self.log_lag = gauge("log_lag_bytes", "Written but not yet read.", "schedd", "log")
        self.log_gaps = counter("log_gaps", "Times that a log lost its thread.", "schedd", "log")
        self.log_usable = gauge("log_usable", "0 if a configured log is unusable.", "schedd", "log")
        self.schedd_up = gauge("schedd_up", "0 if the last contact failed.", "schedd")
        self.schedd_duration = histogram(
            "schedd_call_duration_seconds", "One batched call by a worker.", _FAST, "call"
        )
        self.schedd_errors = counter("schedd_call_errors", "Batched calls that failed.", "call")
        self.corrections = counter(
            "safety_net_corrections", "Jobs that a full query showed to be misread.", "schedd"
        )

        self.queue_depth = gauge("workqueue_depth", "Jobs that wait to be looked at.")
        self.steps_running = gauge("workqueue_in_progress", "Jobs with a step under way.")
        self.steps = counter("reconcile", "Steps carried out, by result.", "result")
        self.loop_lag = histogram("event_loop_lag_seconds", "How late a timer fired.", _FAST)
        self.invalid_routes = gauge("invalid_routes", "Listed routes that could not be loaded.")
        self.hidden_routes = gauge("hidden_routes", "Routes whose jobs an earlier route takes.")
        self.reload_ok = gauge("config_last_reload_successful", "0 if the last reload was refused.")
        self.build = gauge("build_info", "Always 1.", "version", "htcondor", "router")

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
