"""Find one job's entries in the history."""

from functools import partial

from evrouter.admin.protocol import Report
from evrouter.admin.server import Caller
from evrouter.classad.job import JobId, owner_of
from evrouter.engine.snapshots import Snapshots
from evrouter.state.history import History
from evrouter.state.history_file import HistoryEntry, HistoryFile


class Timelines:
    def __init__(self, snapshots: Snapshots, history: History) -> None:
        self._snapshots, self._history = snapshots, history

    async def of_job(self, job: JobId, caller: Caller) -> list[HistoryEntry]:
        """Of the job that has this id now, or else of the last that had it."""
        entries = await self._history.look_up(partial(HistoryFile.of_job, job=str(job)))
        entries = [entry for entry in entries if caller.may_see(entry.owner)]
        ad = self._snapshots.of_job(job).pair.original
        if ad and caller.may_see(owner_of(ad)):
            return [entry for entry in entries if entry.submitted == ad.integer("QDate")]
        return [entry for entry in entries if entry.submitted == entries[-1].submitted]

    async def of_either(self, job: JobId, caller: Caller, *, is_copy: bool) -> list[HistoryEntry]:
        as_job = [] if is_copy else await self.of_job(job, caller)
        as_copy = await self._history.look_up(partial(HistoryFile.of_copy, copy=str(job)))
        as_copy = [entry for entry in as_copy if caller.may_see(entry.owner)]
        if as_job and as_copy and self._snapshots.one_schedd:
            return max(as_job, as_copy, key=lambda entries: entries[-1].time)
        return as_job or as_copy


def describe(entry: HistoryEntry) -> Report:
    return {
        "time": entry.time,
        "what": entry.what,
        "detail": entry.detail,
        "route": entry.route or None,
        "copy": entry.copy,
        "count": entry.times,
        "last_time": entry.last_time,
    }
