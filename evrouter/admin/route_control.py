"""The answers to `evrouter pause`, `resume` and `undo`."""

import asyncio
import contextlib
import difflib
import logging
import time
from collections.abc import AsyncIterator

from evrouter.admin.protocol import CommandError, ExitCode, Report, Request
from evrouter.admin.server import Caller
from evrouter.classad.ad import one_line
from evrouter.engine.in_place import InPlaceEdits
from evrouter.engine.parts import Parts
from evrouter.lifecycle.undo import Left
from evrouter.routes.change_counts import ChangeCounts
from evrouter.routes.pauses import Pause

log = logging.getLogger(__name__)

_COMMONEST = 20
_WAIT_FOR_EDITS = 2


class RouteControl:
    def __init__(self, parts: Parts, in_place: InPlaceEdits) -> None:
        self._parts, self._in_place, self._paused = parts, in_place, parts.stored.paused

    async def pause_or_resume(self, request: Request, caller: Caller) -> Report:
        """A request with no route is about all of them."""
        is_pause = request.command == "pause"
        name = request.route and self._name(request.route, may_be_new=is_pause)
        pause = Pause(caller.name, int(time.time()), request.first, request.percent)
        if is_pause or not pause.is_whole:
            changed, state = self._paused.pause(name, pause), str(pause)
            self._parts.capacity.recall(name)
        else:
            changed, state = self._paused.resume(name), f"resumed by {caller.name}"
        if changed:
            log.info("%s %s", f"route {one_line(name)} was" if name else "all routes were", state)
            self._parts.look_at_all()  # so that waiting jobs get their new reason
        not_saved = await self._parts.stored.save_pauses(None)
        if is_pause:
            with contextlib.suppress(TimeoutError):  # the pause holds, even if the schedd hangs
                await asyncio.wait_for(self._in_place.written(name), _WAIT_FOR_EDITS)
        is_loaded = name is None or self._parts.configuration.table.route(name) is not None
        return {
            "route": name,
            "paused": is_pause,
            "first": request.first,
            "percent": request.percent,
            "changed": changed,
            "loaded": is_loaded,
            "similar": None if is_loaded else self._similar(name or ""),
            "paused_by_name": sorted(self._paused.by_name),
            "not_saved": not_saved,
        }

    async def undo(self, request: Request, caller: Caller) -> AsyncIterator[Report]:
        """Unless it is confirmed, it only tells what it would do."""
        name, not_saved = request.route or "", None
        journal = self._parts.stored.edits.jobs.values()
        is_known = self._parts.configuration.table.route(name) is not None or any(
            edit.route == name.lower() for edits in journal for edit in edits
        )
        name = self._name(name, is_known)
        if request.confirmed:
            not_saved = (await self.pause_or_resume(Request("pause", route=name), caller))[
                "not_saved"
            ]
        work = self._in_place.undo if request.confirmed else self._in_place.preview
        undone, changes, left = 0, ChangeCounts(), {why: list[str]() for why in Left}
        async for some in work(name, request.since):
            for job, ad, result in some:
                if why := result if isinstance(result, Left) else result.rest:
                    left[why].append(str(job))
                if not isinstance(result, Left) and (values := result.edit.values):
                    undone += 1
                    changes.add(job, [(n, ad.get(n), value) for n, value in values.items()])
            yield {"rows": []}
        if request.confirmed:
            log.info("%s has undone the edits of %d jobs by route %s", caller.name, undone, name)
        report = {"route": name, "done": request.confirmed, "jobs": undone, "not_saved": not_saved}
        yield {"result": report | {"left": left, "attributes": changes.report(_COMMONEST)}}

    def _name(self, name: str, may_be_new: bool) -> str:
        if route := self._parts.configuration.table.route(name):
            return route.name
        if may_be_new or name.lower() in self._paused.by_name:
            return name
        hint = f"; did you mean {similar}?" if (similar := self._similar(name)) else ""
        raise CommandError(ExitCode.NOT_FOUND, f"there is no route {one_line(name)}{hint}")

    def _similar(self, name: str) -> str | None:
        names = {route.name.lower(): route.name for route in self._parts.configuration.table.routes}
        return next((names[n] for n in difflib.get_close_matches(name.lower(), names, 1)), None)
