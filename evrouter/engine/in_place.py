"""Write edits in place, each after its old values are on disk, and undo them."""

import asyncio
import itertools
import time
import zlib
from collections.abc import AsyncIterator

import msgspec

from evrouter.classad.ad import Ad, encode
from evrouter.classad.edit import Edit, ValueChange, Verdict
from evrouter.classad.job import JobId, Status, status_of
from evrouter.concurrency import paced
from evrouter.config.table import ROUTE_PREFIX
from evrouter.engine.parts import Parts
from evrouter.lifecycle import leaving
from evrouter.lifecycle.pair import Job, Pair
from evrouter.lifecycle.states import Ending, Outcome
from evrouter.lifecycle.undo import Left, PastEdit, Undoing, undo
from evrouter.routes.route import Route

_JOBS_AT_ONCE = 1000
# A job, and what has come or would come of undoing its edits.
Undone = tuple[JobId, Ad, Undoing | Left]


class InPlaceEdits:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._journal, self._source = parts, parts.stored.edits, parts.queues.source
        self._writing: dict[JobId, str] = {}  # with the route, in lower case

    async def write(self, job: Job, route: Route, edit: Edit) -> Ending | None:
        # It counts against MaxIdleJobs for a polling period: that is the stock router's brake.
        until = job.now + job.settings.polling_period
        if not edit.values:
            return Ending(Outcome.UNCHANGED, not_before=until)
        key, ad = route.name.lower(), job.pair.either
        version = zlib.crc32(encode(job.context.table.config.raw(f"{ROUTE_PREFIX}{key}") or ""))
        before = {name: ad.get(name) for name in edit.values}
        self._writing[edit.job] = key
        try:
            number = await self._journal.next_number()
            past = PastEdit(number, route.name, version, time.time(), before, edit.values)
            await self._journal.add(edit.job, ad, past)
            values = edit.values | leaving.failure_is_over(ad)
            answer = await self._source.edit(msgspec.structs.replace(edit, values=values))
        finally:
            del self._writing[edit.job]
        if answer.verdict is Verdict.DONE:
            self._note(job.pair, route.name, Outcome.EDITED.value, past.changes)
            return Ending(Outcome.EDITED, ", ".join(edit.values), 0 if route.edit_once else until)
        self._journal.drop(edit.job, [past.number])
        if answer.verdict is Verdict.REFUSED:
            return Ending(Outcome.SUBMIT_FAILED, f"the schedd refused the edit: {answer.refusal}")
        return None

    async def written(self, route: str | None) -> None:
        """Wait for the edits of a route, or of each, that are on their way to the schedd."""
        key = route and route.lower()
        jobs = {job for job, by in self._writing.items() if key in (None, by)}
        while jobs := jobs & self._writing.keys():
            await asyncio.sleep(0.01)

    async def preview(self, route: str, since: float) -> AsyncIterator[list[Undone]]:
        await self._source.catch_up()
        async for edits in self._edits_of(route, since):
            yield [each async for job in paced(edits) if (each := self._undoing(job, edits[job]))]

    async def undo(self, route: str, since: float) -> AsyncIterator[list[Undone]]:
        """The route must be paused."""
        await self.written(route)
        await self._source.catch_up()
        async for edits in self._edits_of(route, since):
            results = await asyncio.gather(*itertools.starmap(self._undo, edits.items()))
            yield list(filter(None, results))

    async def _edits_of(
        self, route: str, since: float
    ) -> AsyncIterator[dict[JobId, list[PastEdit]]]:
        jobs = list(self._journal.jobs)
        for start in range(0, len(jobs), _JOBS_AT_ONCE):
            found = await self._journal.read(jobs[start : start + _JOBS_AT_ONCE], route)
            recent = {job: [e for e in edits if e.time >= since] for job, edits in found.items()}
            yield {job: edits for job, edits in recent.items() if edits}

    def _undoing(self, job: JobId, edits: list[PastEdit]) -> Undone | None:
        ad = self._source.store.get(job)
        return (job, ad, undo(job, ad, edits)) if ad and status_of(ad) != Status.REMOVED else None

    async def _undo(self, job: JobId, edits: list[PastEdit]) -> Undone | None:
        """A job that changes under our hands is looked at once more."""
        for _ in range(2):
            result = self._undoing(job, edits)
            if result is None or isinstance(undoing := result[2], Left):
                return result
            ad, values = result[1], undoing.edit.values
            verdict = (await self._source.edit(undoing.edit)).verdict if values else Verdict.DONE
            if verdict is Verdict.REFUSED:
                return job, ad, Left.REFUSED
            if verdict is Verdict.DONE:
                self._journal.drop(job, [edit.number for edit in undoing.edits])
                self._parts.work.mark(job)
                if values:
                    changes = [(name, ad.get(name), value) for name, value in values.items()]
                    self._note(Pair(job, ad), edits[0].route, "undone", changes)
                    self._parts.reporter.count(self._parts.metrics.undone, edits[0].route)
                return result
        return job, ad, Left.CHANGED

    def _note(self, pair: Pair, route: str, what: str, changes: list[ValueChange]) -> None:
        names = ", ".join(name for name, _, _ in changes)
        self._parts.reporter.note(pair, route, what, names, changes=changes)
