"""Answer each command."""

import asyncio
import contextlib
import difflib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from evrouter.admin.explanation import Explanations
from evrouter.admin.protocol import CommandError, ExitCode, Report, Request
from evrouter.admin.server import Caller
from evrouter.admin.status import list_jobs, status
from evrouter.admin.timelines import Timelines, describe
from evrouter.classad.ad import decode, one_line
from evrouter.classad.job import JobId, owner_of
from evrouter.concurrency import paced
from evrouter.engine.parts import Parts
from evrouter.engine.snapshots import Snapshots
from evrouter.routes.limits import Pause
from evrouter.state.stored import Stored

log = logging.getLogger(__name__)


_STUCK_JOBS_NAMED = 20


class Answers:
    def __init__(
        self,
        parts: Parts,
        snapshots: Snapshots,
        stored: Stored,
        about: Callable[[], Report],
        changed_files: Callable[[], Awaitable[list[str]]],
    ) -> None:
        """`about` tells of the process, and has the keys `ready` and `problems`."""
        assert stored.history
        self._changed_files = changed_files
        self._snapshots, self._stored, self._about = snapshots, stored, about
        self._metrics, self._look_at_all = parts.metrics, parts.look_at_all
        self._timelines = Timelines(snapshots, stored.history)
        self._explanations = Explanations(snapshots, parts.evaluations, self._timelines)

    async def __call__(self, request: Request, caller: Caller) -> AsyncIterator[Report]:
        match request.command:
            case "status":
                yield {"result": await self._status(caller)}
            case "jobs":
                self._require_ready()
                for line in list_jobs(self._snapshots, request, caller):
                    yield line
            case "explain":
                self._require_ready()
                job, is_copy = _job(request), request.is_copy
                yield {"result": await self._explanations.explain(job, caller, is_copy=is_copy)}
            case "history":
                yield {"result": await self._history(request, caller)}
            case "failed_input":
                yield {"result": await self._failed_input(request, caller)}
            case "pause" | "resume":
                yield {"result": await self._pause_or_resume(request, caller)}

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

    async def _history(self, request: Request, caller: Caller) -> Report:
        job = _job(request)
        entries = await self._timelines.of_either(job, caller, is_copy=request.is_copy)
        if not entries:
            raise CommandError(ExitCode.NOT_FOUND, f"the router has no history of job {job}")
        return {
            "job": entries[-1].job,
            "owner": entries[-1].owner,
            "submitted": entries[-1].submitted,
            "events": [describe(entry) for entry in entries],
        }

    async def _failed_input(self, request: Request, caller: Caller) -> Report:
        job = _job(request)
        original = self._snapshots.original_of(job) if self._snapshots.one_schedd else None
        attempt = await self._stored.hook_inputs.failed(original or job, request.hook or "")
        if attempt is None or not caller.may_see(attempt.owner):
            message = f"the router has no failed attempt of that hook for job {job}"
            raise CommandError(ExitCode.NOT_FOUND, message)
        return attempt._asdict() | {"input": decode(attempt.input)}

    async def _pause_or_resume(self, request: Request, caller: Caller) -> Report:
        if not caller.is_admin:
            message = f"only root, condor and the daemon's account may {request.command} a route"
            raise CommandError(ExitCode.DENIED, message)
        name, pause = self._route_name(request), request.command == "pause"
        paused = self._stored.paused
        if changed := pause != (name.lower() in paused):
            if pause:
                paused[name.lower()] = Pause(caller.name, int(time.time()))
            else:
                del paused[name.lower()]
            log.info("route %s was %sd by %s", name, request.command, caller.name)
            self._look_at_all()  # so that waiting jobs get their new reason
        return {
            "route": name,
            "paused": pause,
            "changed": changed,
            "not_saved": await self._stored.save_pauses(),
        }

    def _route_name(self, request: Request) -> str:
        """A route that has left the configuration can still be resumed."""
        table, name = self._snapshots.of_router().table, request.route or ""
        if route := table.route(name):
            return route.name
        if name.lower() in self._stored.paused:
            return name
        likely = difflib.get_close_matches(name, [route.name for route in table.routes], 1)
        hint = f"; did you mean {likely[0]}?" if likely else ""
        raise CommandError(ExitCode.NOT_FOUND, f"there is no route {one_line(name)}{hint}")

    def _require_ready(self) -> None:
        if not self._about()["ready"]:
            message = "; ".join(
                ["the router has not read the queue yet", *self._about()["problems"]]
            )
            raise CommandError(ExitCode.UNAVAILABLE, message)


def _job(request: Request) -> JobId:
    job = JobId.parse(request.job)
    if job is None:
        raise CommandError(ExitCode.USAGE, "a job id has the form CLUSTER.PROC")
    return job
