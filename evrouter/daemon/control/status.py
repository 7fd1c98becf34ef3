"""The answer to `evrouter status`: counts, whose cost hardly grows with the queue."""

import time
from collections import Counter
from collections.abc import Callable

from prometheus_client.metrics import MetricWrapperBase

from evrouter.ads.job import JobId
from evrouter.concurrency.pacing import paced
from evrouter.control.protocol import Report
from evrouter.daemon.control.pauses import Pause, Pauses
from evrouter.daemon.router import Router
from evrouter.pairs.states import State
from evrouter.routes.limits import Reason
from evrouter.routes.route import Route
from evrouter.view.event_feed import EventFeed
from evrouter.view.queue_view import QueueView

_STUCK_JOBS_NAMED = 20


async def status(router: Router, pauses: Pauses, may_see: Callable[[JobId], bool]) -> Report:
    settings, table = router.configuration.settings, router.configuration.table
    stuck, named = router.stuck_jobs(), list[str]()
    async for job in paced(stuck):
        if len(named) < _STUCK_JOBS_NAMED and may_see(job):
            named.append(str(job))
    in_use = {name for (name, _), count in router.places.counts.items() if count}
    deleted = (in_use | pauses.by_route.keys()) - {route.name.lower() for route in table.routes}
    routes = [(route.name, route) for route in table.routes] + [(n, None) for n in sorted(deleted)]
    return {
        "name": settings.name,
        "pairs": len(router.places.held),
        "max_jobs": settings.max_jobs,
        "routes": [
            _route(router, name, route, pauses.by_route.get(name.lower())) for name, route in routes
        ],
        "waiting": [
            {
                "reason": reason.value,
                "jobs": len(since),
                "oldest_seconds": max(round(time.time() - min(since.values())), 0),
            }
            for reason in Reason
            if (since := router.places.waiting[reason])
        ],
        "hooks": _hooks(router),
        "schedds": [_schedd(view, router.event_feeds.get(view)) for view in router.queues.views],
        "stuck": {"count": len(stuck), "jobs": named},
    }


def _route(router: Router, name: str, route: Route | None, pause: Pause | None) -> Report:
    limits, counts = router.places.limits, router.places.counts
    usage = limits.usage(name)
    blocker = route and limits.blocker(route, router.configuration.settings.max_jobs)
    return {
        "name": name,
        "state": "deleted" if route is None else blocker.value if blocker else "open",
        "jobs": usage.jobs,
        "max_jobs": route and max(route.max_jobs, 0),
        "idle_jobs": usage.idle,
        "max_idle_jobs": route.max_idle_jobs if route and route.max_idle_jobs >= 0 else None,
        "pairs": {state.value: counts[name.lower(), state] for state in State},
        "throttle": usage.throttle.allowance,
        "paused": {"by": pause.by, "since": pause.since} if pause else None,
    }


def _hooks(router: Router) -> list[Report]:
    metrics = router.metrics
    columns = {
        "running": _by_hook(metrics.hooks_running, "running"),
        "queued": _by_hook(metrics.hooks_queued, "queued"),
        "attempts": _by_hook(metrics.hook_duration, "_count"),
        "failures": _by_hook(metrics.hook_failures, "_total"),
    }
    return [
        {"keyword": hook.keyword, "hook": hook.type.value, "limit": hook.concurrency}
        | {name: counts[hook.keyword, hook.type.value] for name, counts in columns.items()}
        for hook in router.configuration.settings.hooks.all_hooks()
    ]


def _by_hook(metric: MetricWrapperBase, suffix: str) -> Counter[tuple[str, str]]:
    totals: Counter[tuple[str, str]] = Counter()
    for family in metric.collect():
        for sample in family.samples:
            if sample.name.endswith(suffix):
                totals[sample.labels["keyword"], sample.labels["hook"]] += int(sample.value)
    return totals


def _schedd(view: QueueView, events: EventFeed | None) -> Report:
    """A log's lag is None while that log is not followed."""
    return {
        "name": view.label,
        "up": view.link.problem is None,
        "queue_log_lag_bytes": view.unread_bytes if view.follows_log else None,
        "event_log_lag_bytes": events.unread_bytes if events and not events.problem else None,
    }
