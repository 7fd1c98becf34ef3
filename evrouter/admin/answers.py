"""Answer each command."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from evrouter.admin.explanation import Explanations
from evrouter.admin.protocol import CommandError, ExitCode, Report, Request
from evrouter.admin.route_control import RouteControl
from evrouter.admin.server import Caller
from evrouter.admin.status import list_jobs, status
from evrouter.admin.timelines import Timelines
from evrouter.classad.ad import decode
from evrouter.classad.job import owner_of
from evrouter.concurrency import paced
from evrouter.engine.in_place import InPlaceEdits
from evrouter.engine.parts import Parts
from evrouter.engine.snapshots import Snapshots

_STUCK_JOBS_NAMED, _ROWS_IN_A_LINE = 20, 50
_FOR_ADMINISTRATORS = {
    "pause": "pause a route",
    "resume": "resume a route",
    "undo": "undo a route",
    "in_force": "read the configuration in force",
}


class Answers:
    def __init__(
        self,
        parts: Parts,
        snapshots: Snapshots,
        in_place: InPlaceEdits,
        about: Callable[[], Report],
        changed_files: Callable[[], Awaitable[list[str]]],
    ) -> None:
        """`about` tells of the process, and has the keys `ready` and `problems`."""
        assert parts.stored.history
        self._snapshots, self._stored, self._metrics = snapshots, parts.stored, parts.metrics
        self._about, self._changed_files = about, changed_files
        self._control = RouteControl(parts, in_place)
        self._timelines = Timelines(
            parts.stored.history.look_up, parts.pairs.originals.get, one_schedd=snapshots.one_schedd
        )
        self._explanations = Explanations(
            snapshots, parts.evaluations, self._timelines, parts.stored.edits
        )

    async def __call__(self, request: Request, caller: Caller) -> AsyncIterator[Report]:
        if request.command in _FOR_ADMINISTRATORS and not caller.is_admin:
            what = _FOR_ADMINISTRATORS[request.command]
            message = f"only root, condor and the daemon's account may {what}"
            raise CommandError(ExitCode.DENIED, message)
        match request.command:
            case "status":
                yield {"result": await self._status(caller)}
            case "jobs":
                self._require_ready()
                for line in list_jobs(self._snapshots, request, caller):
                    yield line
            case "explain":
                self._require_ready()
                job, is_copy = request.job_id, request.is_copy
                yield {"result": await self._explanations.explain(job, caller, is_copy=is_copy)}
            case "history":
                report = await self._timelines.answer(request, caller)
                events = report.pop("rows")
                for start in range(0, len(events), _ROWS_IN_A_LINE):
                    yield {"rows": events[start : start + _ROWS_IN_A_LINE]}
                yield {"result": report}
            case "failed_input":
                yield {"result": await self._failed_input(request, caller)}
            case "pause" | "resume":
                yield {"result": await self._control.pause_or_resume(request, caller)}
            case "undo":
                self._require_ready()
                async for line in self._control.undo(request, caller):
                    yield line
            case "in_force":
                router = self._snapshots.of_router()
                edited = {name: usage.idle_edited for name, usage in router.limits.routes.items()}
                yield {
                    "result": {"settings": router.table.config.settings(), "idle_edited": edited}
                }

    async def _status(self, caller: Caller) -> Report:
        router, named = self._snapshots.of_router(), list[str]()
        async for job in paced(router.stuck):
            if len(named) == _STUCK_JOBS_NAMED:
                break
            if caller.may_see(owner_of(self._snapshots.of_job(job).pair.either)):
                named.append(str(job))
        stuck = {"count": len(router.stuck), "jobs": named}
        files: list[str] = []
        with contextlib.suppress(TimeoutError):  # a file server that hangs
            files = await asyncio.wait_for(self._changed_files(), 2)
        more = {"stuck": stuck, "changed_files": files}
        return status(router, self._metrics) | more | self._about()

    async def _failed_input(self, request: Request, caller: Caller) -> Report:
        job = request.job_id
        original = self._snapshots.original_of(job) if self._snapshots.one_schedd else None
        attempt = await self._stored.hook_inputs.failed(original or job, request.hook or "")
        if attempt is None or not caller.may_see(attempt.owner):
            message = f"the router has no failed attempt of that hook for job {job}"
            raise CommandError(ExitCode.NOT_FOUND, message)
        return attempt._asdict() | {"input": decode(attempt.input)}

    def _require_ready(self) -> None:
        if not self._about()["ready"]:
            message = "; ".join(
                ["the router has not read the queue yet", *self._about()["problems"]]
            )
            raise CommandError(ExitCode.UNAVAILABLE, message)
