"""Answer each command."""

import difflib
import logging
from collections.abc import AsyncIterator, Callable

from evrouter.ads.encoding import one_line
from evrouter.ads.job import JobId
from evrouter.control.protocol import CommandError, ExitCode, Report, Request
from evrouter.daemon.control.callers import Caller
from evrouter.daemon.control.explanation import Explanations
from evrouter.daemon.control.listing import list_jobs
from evrouter.daemon.control.pauses import Pauses
from evrouter.daemon.control.status import status
from evrouter.daemon.control.timelines import Timelines, describe
from evrouter.daemon.control.verdicts import Verdicts
from evrouter.daemon.router import Router

log = logging.getLogger(__name__)


class Answers:
    def __init__(
        self, router: Router, pauses: Pauses, timelines: Timelines, about: Callable[[], Report]
    ) -> None:
        """`about` tells of the process, and has the key `ready`."""
        self._router, self._pauses, self._timelines, self._about = router, pauses, timelines, about
        self._explanations = Explanations(router, Verdicts(router, pauses), timelines)

    async def __call__(self, request: Request, caller: Caller) -> AsyncIterator[Report]:
        match request.command:
            case "status":
                yield {"result": await self._status(caller)}
            case "jobs":
                self._require_ready()
                async for line in list_jobs(
                    self._router, self._timelines.owner_of, request, caller
                ):
                    yield line
            case "explain":
                self._require_ready()
                job, is_copy = _job(request), request.is_copy
                yield {"result": await self._explanations.explain(job, caller, is_copy=is_copy)}
            case "history":
                yield {"result": await self._history(request, caller)}
            case "pause" | "resume":
                yield {"result": await self._pause_or_resume(request, caller)}

    async def _status(self, caller: Caller) -> Report:
        def may_see(job: JobId) -> bool:
            return caller.is_admin or caller.may_see(self._timelines.owner_of(job))

        return await status(self._router, self._pauses, may_see) | self._about()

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

    async def _pause_or_resume(self, request: Request, caller: Caller) -> Report:
        if not caller.is_admin:
            message = f"only root, condor and the daemon's account may {request.command} a route"
            raise CommandError(ExitCode.DENIED, message)
        name, pause = self._route_name(request), request.command == "pause"
        changed = pause != (name.lower() in self._pauses.by_route)
        if pause:
            self._pauses.pause(name, caller.name)
        else:
            self._pauses.resume(name)
        if changed:
            log.info("route %s was %sd by %s", name, request.command, caller.name)
            self._router.places.reconsider()
            if self._about()["ready"]:
                self._router.dispatch.look_at_all()  # so that waiting jobs get their new reason
        return {
            "route": name,
            "paused": pause,
            "changed": changed,
            "not_saved": await self._pauses.save(),
        }

    def _route_name(self, request: Request) -> str:
        """A route that has left the configuration can still be resumed."""
        table, name = self._router.configuration.table, request.route or ""
        if route := table.route(name):
            return route.name
        if name.lower() in self._pauses.by_route:
            return name
        likely = difflib.get_close_matches(name, [route.name for route in table.routes], 1)
        hint = f"; did you mean {likely[0]}?" if likely else ""
        raise CommandError(ExitCode.NOT_FOUND, f"there is no route {one_line(name)}{hint}")

    def _require_ready(self) -> None:
        if not self._about()["ready"]:
            message = "; ".join(["the router has not read the queue yet", *self._router.problems()])
            raise CommandError(ExitCode.UNAVAILABLE, message)


def _job(request: Request) -> JobId:
    job = JobId.parse(request.job)
    if job is None:
        raise CommandError(ExitCode.USAGE, "a job id has the form CLUSTER.PROC")
    return job
