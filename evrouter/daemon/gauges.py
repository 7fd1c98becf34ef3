"""Create every series at zero, and have gauges read the daemon's own counts when scraped."""

import itertools
import math
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import get_args

from evrouter.daemon.actions.reporter import DELETED_ROUTE
from evrouter.daemon.configuration import Configuration
from evrouter.daemon.tracking.places import Places
from evrouter.pairs.endings import Outcome
from evrouter.pairs.states import State
from evrouter.processes.program import Fault
from evrouter.routes.limits import Reason
from evrouter.routes.route import Route
from evrouter.schedd.calls import Call
from evrouter.telemetry.metrics import Metrics
from evrouter.view.event_feed import EventFeed
from evrouter.view.queue_view import QueueView


def export_configuration(metrics: Metrics, configuration: Configuration, places: Places) -> None:
    """Call at start and after each reload."""
    table, settings = configuration.table, configuration.settings
    by_route = (metrics.pairs, metrics.route_use, metrics.route_limit, metrics.throttled)
    for gauge in (*by_route, metrics.paused, metrics.hook_limit):
        gauge.clear()
    metrics.invalid_routes.set(len(table.problems))
    metrics.hidden_routes.set(len(configuration.hidden_routes))
    metrics.build.labels(version("evrouter"), version("htcondor"), settings.name).set(1)
    for route in table.routes:
        _export_route(metrics, route, places)
    known = {route.name.lower() for route in table.routes}
    for state in State:
        count = partial(_pairs_on_other_routes, places, known, state)
        metrics.pairs.labels(DELETED_ROUTE, state.value).set_function(count)
    for reason in Reason:
        _export_waiting(metrics, reason, places)
    for hook in settings.hooks.all_hooks():
        labels = (hook.keyword, hook.type.value)
        metrics.hook_limit.labels(hook.keyword).set(hook.concurrency)
        counted = (metrics.hook_retries, metrics.hooks_running, metrics.hooks_queued)
        for metric in (metrics.hook_duration, *counted):
            metric.labels(*labels)
        for fault in Fault:
            metrics.hook_failures.labels(*labels, fault.value)
    for call, metric in itertools.product(
        get_args(Call), (metrics.schedd_duration, metrics.schedd_errors)
    ):
        metric.labels(call.__name__.lower())


def export_view(metrics: Metrics, view: QueueView, events: EventFeed | None) -> None:
    metrics.schedd_up.labels(view.label).set_function(lambda: view.link.problem is None)
    metrics.corrections.labels(view.label)
    metrics.events.labels(view.label)
    logs = {"queue": view if view.link.settings.queue_log else None, "event": events}
    for name, follower in logs.items():
        if follower:
            _export_log(metrics, view.label, name, follower)


def _export_log(metrics: Metrics, schedd: str, log: str, follower: QueueView | EventFeed) -> None:
    metrics.log_lag.labels(schedd, log).set_function(lambda: follower.unread_bytes)
    metrics.log_usable.labels(schedd, log).set_function(lambda: follower.problem is None)
    metrics.log_gaps.labels(schedd, log)


def _export_route(metrics: Metrics, route: Route, places: Places) -> None:
    name, key, usage = route.name, route.name.lower(), places.limits.usage(route.name)
    metrics.routed.labels(name)
    metrics.latency.labels(name)
    for outcome in Outcome:
        if outcome is not Outcome.UNCHANGED:
            metrics.finished.labels(name, outcome.value)
    for state in State:
        count: Callable[[], int] = partial(places.counts.__getitem__, (key, state))
        metrics.pairs.labels(name, state.value).set_function(count)
    metrics.route_use.labels(name, "max_jobs").set_function(lambda: usage.jobs)
    metrics.route_use.labels(name, "max_idle_jobs").set_function(lambda: usage.idle)
    metrics.route_limit.labels(name, "max_jobs").set(max(route.max_jobs, 0))
    idle_limit = route.max_idle_jobs if route.max_idle_jobs >= 0 else math.inf
    metrics.route_limit.labels(name, "max_idle_jobs").set(idle_limit)
    metrics.throttled.labels(name).set_function(lambda: usage.throttle.allowance is not None)
    metrics.paused.labels(name).set_function(lambda: key in places.limits.paused)


def _pairs_on_other_routes(places: Places, known: set[str], state: State) -> int:
    counts = dict(places.counts).items()
    return sum(count for (route, its), count in counts if its is state and route not in known)


def _export_waiting(metrics: Metrics, reason: Reason, places: Places) -> None:
    jobs = places.waiting[reason]
    metrics.waiting.labels(reason.value).set_function(lambda: len(jobs))
    metrics.oldest_waiting.labels(reason.value).set_function(
        lambda: max(time.time() - min(jobs.values(), default=math.inf), 0)
    )
