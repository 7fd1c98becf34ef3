"""The gauges, read from a snapshot at each scrape, and every other series created at zero."""

import math
from collections.abc import Iterable, Iterator
from importlib.metadata import version

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from evrouter.daemon.reloader import Reloader
from evrouter.daemon.route_generator import RouteGenerator
from evrouter.engine.reporter import DELETED_ROUTE
from evrouter.engine.snapshots import RouterSnapshot, Snapshots
from evrouter.lifecycle.pair import PairStatus
from evrouter.lifecycle.states import Outcome
from evrouter.routes.configuration import Configuration
from evrouter.routes.limits import WAITING, Reason
from evrouter.telemetry.metrics import Metrics
from evrouter.workers.pool import Call
from evrouter.workers.program import Fault

# Each gauge's help text and labels.
_GAUGES = {
    "pairs": ("Jobs that count against a route's MaxJobs.", "route", "state"),
    "route_usage": ("Jobs counted against a limit.", "route", "limit"),
    "route_limit": ("A route's limit; +Inf if none.", "route", "limit"),
    "route_throttled": ("1 while failures slow a route.", "route"),
    "route_paused": ("1 while a route is paused.", "route"),
    "route_rollout_jobs_left": ("Jobs that `resume --first` still allows.", "route"),
    "route_rollout_share": ("The share of jobs that `resume --percent` allows, or 1.", "route"),
    "route_take_back_seconds": ("A route's TakeBackAfter; 0 if it has none.", "route"),
    "route_waiting_jobs": ("Idle jobs, by the first route that they wait for.", "route", "reason"),
    "waiting_jobs": ("Idle jobs that are not routed yet.", "reason"),
    "waiting_oldest_age_seconds": ("How long the oldest waiting job has been idle.", "reason"),
    "unmatched_oldest_age_seconds": ("As for no_route, without jobs that time may make match.",),
    "stuck_pairs": ("Jobs whose next step has made no progress for a while.",),
    "hook_concurrency_limit": ("Slots of a keyword.", "keyword"),
    "log_lag_bytes": ("Written but not yet read.", "schedd", "log"),
    "log_usable": ("0 if a configured log is unusable.", "schedd", "log"),
    "schedd_up": ("0 if the last contact failed.", "schedd"),
    "schedd_refuses_submits": ("1 while the schedd refuses every copy.", "schedd"),
    "workqueue_depth": ("Jobs that wait to be looked at.",),
    "workqueue_backlog_seconds": ("For how long jobs have waited for a look, without a break.",),
    "timers": ("Moments and expressions for which the clock is watched.",),
    "workqueue_in_progress": ("Jobs with a step under way.",),
    "invalid_routes": ("Listed routes that could not be loaded.",),
    "hidden_routes": ("Routes whose jobs an earlier route takes.",),
    "config_last_reload_successful": ("0 if the last reload was refused.",),
    "config_last_reload_success_timestamp_seconds": ("When the routes in force were loaded.",),
    "config_errors": ("Errors in the routes and settings in force, beyond invalid routes.",),
    "routes": ("Routes in force.",),
    "generated_routes_age_seconds": ("Since EVROUTER_ROUTES_COMMAND last succeeded; 0 if unset.",),
    "generated_routes_stale": ("1 once that is over three intervals and a timeout.",),
    "build_info": ("Always 1.", "version", "htcondor", "router"),
}
_STARTED = "Copies that have gone from idle to running."
_FOR_NO_ROUTE = (Reason.NO_ROUTE, Reason.UNCLAIMABLE, Reason.TAKEN_BACK)
# A gauge's name, its value and the values of its labels.
_Sample = tuple[str, float, *tuple[str, ...]]


class Gauges(Collector):
    def __init__(
        self,
        snapshots: Snapshots,
        configuration: Configuration,
        reloader: Reloader,
        generator: RouteGenerator,
    ) -> None:
        self._snapshots, self._configuration = snapshots, configuration
        self._reloader, self._generator = reloader, generator
        self._versions = (version("evrouter"), version("htcondor"))

    def collect(self) -> Iterable[Metric]:
        families = {
            name: GaugeMetricFamily(f"evrouter_{name}", text, labels=labels)
            for name, (text, *labels) in _GAUGES.items()
        }
        router = self._snapshots.of_router()
        for name, value, *labels in self._samples(router):
            families[name].add_metric(labels, value)
        started = CounterMetricFamily("evrouter_copies_started", _STARTED, labels=["route"])
        for route in router.table.routes:
            started.add_metric([route.name], router.limits.usage(route.name).started)
        return [*families.values(), started]

    def _samples(self, router: RouterSnapshot) -> Iterator[_Sample]:
        pairs = router.pairs.copy()
        for route in router.table.routes:
            name, usage = route.name, router.limits.usage(route.name)
            for state in PairStatus:
                yield "pairs", pairs.pop((name.lower(), state), 0), name, state.value
            counts = (usage.jobs, usage.idle, usage.idle_edited)
            for (kind, most), count in zip(route.limits.items(), counts, strict=True):
                yield "route_usage", count, name, kind
                yield "route_limit", math.inf if most is None else most, name, kind
            yield "route_throttled", usage.throttle.allowance is not None, name
            pause = router.limits.paused.of(name)
            yield "route_paused", pause is not None and pause.is_whole, name
            yield "route_rollout_jobs_left", (pause and pause.first) or 0, name
            yield "route_rollout_share", ((pause and pause.percent) or 100) / 100, name
            yield "route_take_back_seconds", route.take_back_after or 0, name
            for reason in WAITING:
                if reason not in _FOR_NO_ROUTE:
                    yield (
                        "route_waiting_jobs",
                        router.waiting_by_route[name, reason],
                        name,
                        reason.value,
                    )
        for state in PairStatus:
            yield (
                "pairs",
                sum(n for key, n in pairs.items() if key[1] is state),
                DELETED_ROUTE,
                state.value,
            )
        for reason, (count, oldest) in router.waiting.items():
            yield "waiting_jobs", count, reason.value
            yield "waiting_oldest_age_seconds", oldest, reason.value
        yield "unmatched_oldest_age_seconds", self._snapshots.oldest_unmatched()
        for keyword, limit in {
            h.keyword: h.concurrency for h in router.settings.hooks.all_hooks()
        }.items():
            yield "hook_concurrency_limit", limit, keyword
        for schedd in router.schedds:
            yield "schedd_up", schedd.problem is None, schedd.name
            yield "schedd_refuses_submits", schedd.refuses_submits, schedd.name
            for log, lag in schedd.lag.items():
                yield "log_lag_bytes", lag or 0, schedd.name, log
                yield "log_usable", lag is not None, schedd.name, log
        yield "stuck_pairs", len(router.stuck)
        yield "workqueue_depth", router.jobs_due
        yield "workqueue_backlog_seconds", router.backlog_seconds
        yield "timers", router.timers
        yield "workqueue_in_progress", router.steps_under_way
        yield "invalid_routes", len(router.table.problems)
        yield "hidden_routes", len(self._configuration.hidden_routes)
        yield "routes", len(router.table.routes)
        yield "config_errors", self._reloader.error_count
        yield "config_last_reload_successful", self._reloader.refusal is None
        yield "config_last_reload_success_timestamp_seconds", self._reloader.loaded_at
        age, command = self._generator.age or 0, router.settings.routes_command
        yield "generated_routes_age_seconds", age
        yield "generated_routes_stale", command is not None and age > command.stale_after
        yield "build_info", 1, *self._versions, router.settings.name


def create_series(metrics: Metrics, router: RouterSnapshot) -> None:
    """Call at start and after each reload."""
    for route in router.table.routes:
        for by_route in (metrics.routed, metrics.latency, metrics.undone, metrics.passed_on):
            by_route.labels(route.name)
        for outcome in set(Outcome) - {Outcome.UNCHANGED}:
            metrics.finished.labels(route.name, outcome.value)
    for hook in router.settings.hooks.all_hooks():
        labels = (hook.keyword, hook.type.value)
        for metric in (
            metrics.hook_duration,
            metrics.hook_retries,
            metrics.hooks_running,
            metrics.hooks_queued,
        ):
            metric.labels(*labels)
        for fault in Fault:
            metrics.hook_failures.labels(*labels, fault.value)
    for call in Call:
        metrics.schedd_duration.labels(call.value)
        metrics.schedd_errors.labels(call.value)
    for schedd in router.schedds:
        metrics.corrections.labels(schedd.name)
        metrics.events.labels(schedd.name)
        for log in schedd.lag:
            metrics.log_gaps.labels(schedd.name, log)
