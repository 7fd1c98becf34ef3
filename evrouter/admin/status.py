"""The answers to `evrouter status` and `evrouter jobs`."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

from prometheus_client.metrics import MetricWrapperBase

from evrouter.admin.protocol import CommandError, ExitCode, Report, Request
from evrouter.admin.server import Caller
from evrouter.classad.ad import one_line
from evrouter.classad.job import JobId
from evrouter.config.settings import Settings
from evrouter.engine.snapshots import RouterSnapshot, Snapshots
from evrouter.lifecycle.pair import PairStatus
from evrouter.routes.route import Route
from evrouter.telemetry.metrics import Metrics

# The longest that listing goes on before the loop gets a turn.
_SLICE = 0.005


def status(router: RouterSnapshot, metrics: Metrics) -> Report:
    """Counts, whose cost hardly grows with the queue."""
    known = {route.name.lower() for route in router.table.routes}
    deleted = {name for name, _ in router.pairs}.union(router.limits.paused.by_name) - known
    names = [route.name for route in router.table.routes] + sorted(deleted)
    return {
        "name": router.settings.name,
        "pairs": router.limits.total,
        "max_jobs": router.settings.max_jobs,
        "all_paused": asdict(pause) if (pause := router.limits.paused.of_all) else None,
        "routes": [_route(router, name) for name in names],
        "waiting": [
            {"reason": reason.value, "jobs": count, "oldest_seconds": round(oldest)}
            for reason, (count, oldest) in router.waiting.items()
            if count
        ],
        "hooks": _hooks(router.settings, metrics),
        "schedds": [
            {"name": schedd.name, "up": schedd.problem is None}
            | {f"{log}_log_lag_bytes": schedd.lag.get(log) for log in ("queue", "event")}
            for schedd in router.schedds
        ],
    }


def list_jobs(snapshots: Snapshots, request: Request, caller: Caller) -> Iterator[Report]:
    """In no order: sorting is left to the command."""
    router, route = snapshots.of_router(), request.route and request.route.lower()
    if route and not router.table.route(route) and all(name != route for name, _ in router.pairs):
        raise CommandError(ExitCode.NOT_FOUND, f"there is no route {request.route}")
    rows: list[Report] = []
    deadline = time.monotonic() + _SLICE
    for row in _waiting(snapshots) if request.waiting else _routed(snapshots, set(router.stuck)):
        if time.monotonic() > deadline:
            yield {"rows": rows}
            rows, deadline = [], time.monotonic() + _SLICE
        if (
            caller.may_see(row["owner"])
            and request.owner in (None, row["owner"])
            and route in (None, row.get("route", "").lower())
            and (not request.states or row.get("state", row.get("reason")) in request.states)
            and (not request.stuck or row.get("stuck"))
        ):
            rows.append(row | {"owner": one_line(row["owner"])})
    yield {"rows": rows}
    yield {"result": {}}


def _routed(snapshots: Snapshots, stuck: set[JobId]) -> Iterator[Report]:
    for job, (route, state, owner, _), copy in snapshots.routed():
        row = {"job": str(job), "owner": owner, "copy": copy and str(copy)}
        yield row | {"route": one_line(route), "state": state.value, "stuck": job in stuck}


def _waiting(snapshots: Snapshots) -> Iterator[Report]:
    for job, waiting, since in snapshots.waiting():
        row: Report = {"job": str(job), "owner": waiting.owner, "route": waiting.route}
        yield row | {"reason": waiting.reason.value, "idle_since": int(since)}


def _route(router: RouterSnapshot, name: str) -> Report:
    route, usage = router.table.route(name), router.limits.usage(name)
    blocker = route and router.limits.blocker(route, router.settings)
    pause = router.limits.paused.of(name)
    pairs = {state.value: router.pairs[name.lower(), state] for state in PairStatus}
    if route is None:
        state = "deleted" if any(pairs.values()) else "not_loaded"
    else:
        state = blocker.value if blocker else "rolling_out" if pause else "open"
    return {
        "name": name,
        "state": state,
        "jobs": usage.jobs,
        "idle_jobs": usage.idle,
        "idle_edited_jobs": usage.idle_edited,
        **(route.limits if route else dict.fromkeys(Route(name).limits)),
        "max_jobs_per_minute": route and route.max_jobs_per_minute,
        "waiting_jobs": sum(n for (each, _), n in router.waiting_by_route.items() if each == name),
        "pairs": pairs,
        "throttle": usage.throttle.allowance,
        "paused": asdict(pause) if pause else None,
    }


def _hooks(settings: Settings, metrics: Metrics) -> list[Report]:
    columns = {
        "running": _by_hook(metrics.hooks_running, "running"),
        "queued": _by_hook(metrics.hooks_queued, "queued"),
        "attempts": _by_hook(metrics.hook_duration, "_count"),
        "failures": _by_hook(metrics.hook_failures, "_total"),
    }
    return [
        {"keyword": hook.keyword, "hook": hook.type.value, "limit": hook.concurrency}
        | {name: counts[hook.keyword, hook.type.value] for name, counts in columns.items()}
        for hook in settings.hooks.all_hooks()
    ]


def _by_hook(metric: MetricWrapperBase, suffix: str) -> Counter[tuple[str, str]]:
    totals: Counter[tuple[str, str]] = Counter()
    for family in metric.collect():
        for sample in family.samples:
            if sample.name.endswith(suffix):
                totals[sample.labels["keyword"], sample.labels["hook"]] += int(sample.value)
    return totals
