"""Feed the history with decisions, and find one job's timeline in it."""

import sys
from functools import partial
from typing import NamedTuple

from evrouter.ads.ad import Ad
from evrouter.ads.job import JobId
from evrouter.control.protocol import Report
from evrouter.daemon.control.callers import Caller
from evrouter.daemon.router import Router
from evrouter.pairs.endings import Outcome
from evrouter.pairs.pair import owner_of
from evrouter.telemetry.decisions import Decision
from evrouter.telemetry.history import History
from evrouter.telemetry.history_file import Entry, HistoryFile

_BEGINNINGS = frozenset({"routed", "adopted"})
_ENDINGS = frozenset(outcome.value for outcome in Outcome)
# These come on a timer, and would crowd out all else.
_RECURRING = ("update hook", "hook output refused")


class _Identity(NamedTuple):
    owner: str
    submitted: int | None


class Timelines:
    def __init__(self, router: Router, history: History) -> None:
        self._router, self._history = router, history
        # Of each pair, because unpacking 10,000 ads for one attribute takes a second.
        self._identities: dict[JobId, _Identity] = {}

    def note(self, decision: Decision) -> None:
        time, job, copy, route, owner, what, detail = decision
        identity = self._identities.get(job)
        if identity is None or what in _BEGINNINGS:
            original = self._router.queues.source.get(job)
            identity = _Identity(sys.intern(owner), original.integer("QDate") if original else None)
        if what in _BEGINNINGS:
            self._identities[job] = identity
        elif what in _ENDINGS:
            self._identities.pop(job, None)
        submitted, series = identity.submitted, None
        if what.startswith(_RECURRING):
            series = f"{submitted} {copy} {what} {detail.partition(':')[0]}"
        copy_id = str(copy) if copy else None
        self._history.add(
            Entry(time, str(job), submitted, copy_id, route, owner, what, detail, series)
        )

    def owner_of(self, job: JobId) -> str:
        if identity := self._identities.get(job):
            return identity.owner
        pair = self._router.copies.pair(job)
        return owner_of(pair.original or pair.copy or Ad())

    async def of_job(self, job: JobId, caller: Caller) -> list[Entry]:
        """Of the job that has this id now, or else of the last that had it."""
        entries = await self._history.look_up(partial(HistoryFile.of_job, job=str(job)))
        entries = [entry for entry in entries if caller.may_see(entry.owner)]
        ad = self._router.queues.source.get(job)
        if ad and caller.may_see(owner_of(ad)):
            return [entry for entry in entries if entry.submitted == ad.integer("QDate")]
        return [entry for entry in entries if entry.submitted == entries[-1].submitted]

    async def of_either(self, job: JobId, caller: Caller, *, is_copy: bool) -> list[Entry]:
        as_job = [] if is_copy else await self.of_job(job, caller)
        as_copy = await self._history.look_up(partial(HistoryFile.of_copy, copy=str(job)))
        as_copy = [entry for entry in as_copy if caller.may_see(entry.owner)]
        queues = self._router.queues
        if as_job and as_copy and queues.source is queues.destination:
            return max(as_job, as_copy, key=lambda entries: entries[-1].time)
        return as_job or as_copy


def describe(entry: Entry) -> Report:
    return {
        "time": entry.time,
        "what": entry.what,
        "detail": entry.detail,
        "route": entry.route or None,
        "copy": entry.copy,
        "count": entry.times,
        "last_time": entry.last_time,
    }
