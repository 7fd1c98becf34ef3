"""The answer to `evrouter jobs`."""

import time
from collections.abc import AsyncIterator, Callable

from evrouter.ads.encoding import one_line
from evrouter.ads.job import JobId
from evrouter.control.protocol import CommandError, ExitCode, Report, Request
from evrouter.daemon.control.callers import Caller
from evrouter.daemon.router import Router

# The longest that listing goes on before the loop gets a turn.
_SLICE = 0.005


async def list_jobs(
    router: Router, owner_of: Callable[[JobId], str], request: Request, caller: Caller
) -> AsyncIterator[Report]:
    """In no order: sorting is left to the command."""
    places, route = router.places, request.route and request.route.lower()
    in_use = (name for (name, _), count in places.counts.items() if count)
    if route and not router.configuration.table.route(route) and route not in in_use:
        raise CommandError(ExitCode.NOT_FOUND, f"there is no route {request.route}")
    stuck = set(router.stuck_jobs())
    rows: list[Report] = []
    deadline = time.monotonic() + _SLICE
    for job in list(places.reason_of if request.waiting else places.held):
        if time.monotonic() > deadline:
            yield {"rows": rows}
            rows, deadline = [], time.monotonic() + _SLICE
        row = _waiting(router, job) if request.waiting else _pair(router, job, job in stuck)
        if (
            row is None
            or (route and row.get("route", "").lower() != route)
            or (
                request.states
                and row["reason" if request.waiting else "state"] not in request.states
            )
            or (request.stuck and job not in stuck)
        ):
            continue
        owner = owner_of(job)
        if caller.may_see(owner) and request.owner in (None, owner):
            rows.append({"job": str(job), "owner": one_line(owner), **row})
    yield {"rows": rows}
    yield {"result": {}}


def _pair(router: Router, job: JobId, is_stuck: bool) -> Report | None:
    if job not in router.places.held:
        return None
    route, state = router.places.held[job]
    copy = router.copies.copy_of(job)
    return {
        "copy": str(copy) if copy else None,
        "route": one_line(route),
        "state": state.value,
        "stuck": is_stuck,
    }


def _waiting(router: Router, job: JobId) -> Report | None:
    reason = router.places.reason_of.get(job)
    if reason is None:
        return None
    return {"reason": reason.value, "idle_since": int(router.places.waiting[reason][job])}
