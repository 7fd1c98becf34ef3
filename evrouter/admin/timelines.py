"""The answer to `evrouter history`, from the daemon or straight from the file."""

import asyncio
import contextlib
import sqlite3
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial

from evrouter.admin.protocol import CommandError, ExitCode, Report, Request
from evrouter.admin.server import Caller
from evrouter.classad.ad import Ad
from evrouter.classad.job import JobId, owner_of
from evrouter.concurrency import paced
from evrouter.config.schedds import read_schedds
from evrouter.config.state_dir import found_state_dir
from evrouter.config.table import ConfigTable
from evrouter.config.values import SettingReader
from evrouter.state.history import FILE_NAME, Lookup
from evrouter.state.history_file import HistoryEntry, HistoryFile, NewerSchemaError, Search

_MOST_ENTRIES_FOR_A_USER = 1000


class Timelines:
    def __init__(
        self,
        look_up: Callable[[Lookup], Awaitable[list[HistoryEntry]]],
        queued_ad: Callable[[JobId], Ad | None],
        *,
        one_schedd: bool,
    ) -> None:
        self._look_up, self._queued_ad, self._one_schedd = look_up, queued_ad, one_schedd

    async def answer(self, request: Request, caller: Caller) -> Report:
        if request.job is None:
            return await self._search(request, caller)
        job = request.job_id
        entries = await self._of_either(job, caller, is_copy=request.is_copy)
        if not entries:
            raise CommandError(ExitCode.NOT_FOUND, f"the router has no history of job {job}")
        last = entries[-1]
        events = [describe(entry) for entry in entries]
        return {"job": last.job, "owner": last.owner, "submitted": last.submitted, "rows": events}

    async def of_job(self, job: JobId, caller: Caller) -> list[HistoryEntry]:
        """Of the job that has this id now, or else of the last that had it."""
        entries = await self._look_up(partial(HistoryFile.of_job, job=str(job)))
        entries = [entry for entry in entries if caller.may_see(entry.owner)]
        ad = self._queued_ad(job)
        if ad and caller.may_see(owner_of(ad)):
            return [entry for entry in entries if entry.submitted == ad.integer("QDate")]
        return [entry for entry in entries if entry.submitted == entries[-1].submitted]

    async def _of_either(self, job: JobId, caller: Caller, *, is_copy: bool) -> list[HistoryEntry]:
        as_job = [] if is_copy else await self.of_job(job, caller)
        as_copy = await self._look_up(partial(HistoryFile.of_copy, copy=str(job)))
        as_copy = [entry for entry in as_copy if caller.may_see(entry.owner)]
        if as_job and as_copy and self._one_schedd:
            return max(as_job, as_copy, key=lambda entries: entries[-1].time)
        return as_job or as_copy

    async def _search(self, request: Request, caller: Caller) -> Report:
        owner, limit = request.owner, max(request.limit, 1)
        if not caller.is_admin:
            owner, limit = owner or caller.name, min(limit, _MOST_ENTRIES_FOR_A_USER)
        search = Search(request.route, owner, request.since, limit + 1)
        may_see = owner is None or caller.may_see(owner)
        entries = await self._look_up(partial(HistoryFile.search, search=search)) if may_see else []
        events = [
            {"job": entry.job, "owner": entry.owner} | describe(entry)
            async for entry in paced(entries[-limit:])
        ]
        return {"rows": events, "more": len(entries) > limit}


def answer_from_file(config: ConfigTable, request: Request) -> Report:
    """With no daemon. Whoever may read the file sees all of it."""
    path = found_state_dir(config).absolute() / FILE_NAME

    async def look_up(lookup: Lookup) -> list[HistoryEntry]:
        with contextlib.closing(HistoryFile(path, read_only=True)) as file:
            return lookup(file)

    source, destination = read_schedds(SettingReader(config))
    timelines = Timelines(look_up, lambda _: None, one_schedd=source is destination)
    try:
        return asyncio.run(timelines.answer(request, Caller("", is_admin=True)))
    except (sqlite3.Error, NewerSchemaError) as error:
        message = f"the router is not running, and {path} cannot be read: {error}"
        raise CommandError(ExitCode.UNAVAILABLE, message) from None


def describe(entry: HistoryEntry) -> Report:
    return {
        "time": entry.time,
        "what": entry.what,
        "detail": entry.detail,
        "route": entry.route or None,
        "copy": entry.copy,
        "count": entry.times,
        "last_time": entry.last_time,
        "changes": describe_changes(entry.changes or ()),
    }


def describe_changes(changes: Iterable[Sequence[str | None]]) -> list[Report]:
    return [dict(zip(("attribute", "before", "after"), each, strict=True)) for each in changes]
