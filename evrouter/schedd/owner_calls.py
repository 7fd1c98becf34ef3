"""The calls made as a job's owner, batched for each owner so that none waits for another."""

import asyncio
from collections import defaultdict
from collections.abc import Hashable
from functools import partial

from evrouter.ads.job import JobId
from evrouter.concurrency.batcher import Batcher
from evrouter.errors import EvrouterError
from evrouter.processes.accounts import Account
from evrouter.schedd import calls
from evrouter.schedd.link import ScheddLink
from evrouter.schedd.submit_text import NewCopy, UnfitAdError, sharing_key, submit_call
from evrouter.schedd.workers import CallError, Workers
from evrouter.userlog.entries import Entry
from evrouter.userlog.locking import Locking

_TRANSFER_TIMEOUT = 4 * 3600
# The schedd serves nobody else during a submit, so one is kept to a fraction of a second.
_CLUSTER_JOBS = 250
_CLUSTER_BYTES = 4 << 20


class SharedSubmitError(EvrouterError):
    """A submit of several copies failed, and any one of them may be the cause."""


class OwnerCalls:
    def __init__(
        self, owner: Account, destination: ScheddLink, workers: Workers, locking: Locking
    ) -> None:
        self._owner, self._destination = owner, destination
        self._workers, self._locking = workers, locking
        self._submits = Batcher(self._submit_batch, limit=_CLUSTER_JOBS)
        self._appends = Batcher(self._append_batch)
        self._edits: dict[ScheddLink, Batcher[calls.JobEdit, str | None]] = {}

    async def submit(self, copy: NewCopy, *, alone: bool) -> JobId:
        """Never repeats itself: after any failure the copy may exist all the same."""
        key = None if alone else sharing_key(copy)
        if key is not None:
            return await self._submits((key, copy))
        if not copy.spool:
            return JobId(await self._submit([copy], "submit"), 0)
        async with self._workers.transfer_places:
            return JobId(await self._submit([copy], "transfer", _TRANSFER_TIMEOUT), 0)

    async def retrieve(self, job: JobId) -> None:
        async with self._workers.transfer_places:
            call = partial(calls.Retrieve, job=job)
            await self._destination.call(
                call, type(None), "transfer", self._owner, _TRANSFER_TIMEOUT
            )

    def edit(self, link: ScheddLink, edit: calls.JobEdit) -> asyncio.Future[str | None]:
        if link not in self._edits:
            self._edits[link] = Batcher(partial(self._edit_batch, link), limit=200)
        return self._edits[link](edit)

    async def append(self, entries: list[Entry]) -> list[str]:
        """Returns what went wrong with any of the files."""
        results = await asyncio.gather(*map(self._appends, entries))
        return [error for error in results if error]

    async def _submit_batch(self, batch: list[tuple[Hashable, NewCopy]]) -> list[JobId | Exception]:
        results: dict[int, JobId | Exception] = {}
        for group in _clusters(batch):
            try:
                cluster = await self._submit([batch[index][1] for index in group], "submit")
                results |= {index: JobId(cluster, proc) for proc, index in enumerate(group)}
            except EvrouterError as error:
                shared = len(group) > 1 and isinstance(error, CallError | UnfitAdError)
                results |= dict.fromkeys(group, SharedSubmitError(error) if shared else error)
        return [results[index] for index in range(len(batch))]

    async def _submit(self, copies: list[NewCopy], lane: str, timeout: float = 120) -> int:
        call = partial(submit_call, copies=copies)
        return await self._destination.call(call, int, lane, self._owner, timeout)

    async def _edit_batch(self, link: ScheddLink, edits: list[calls.JobEdit]) -> list[str | None]:
        call = partial(calls.Edit, edits=edits)
        return await link.call(call, list[str | None], "submit", self._owner)

    async def _append_batch(self, entries: list[Entry]) -> list[str | None]:
        call = calls.AppendToLogs(entries, self._locking)
        return await self._workers.call(self._owner, "logs", call, list[str | None], timeout=60)


def _clusters(batch: list[tuple[Hashable, NewCopy]]) -> list[list[int]]:
    """The positions in `batch` that go into each cluster."""
    clusters: defaultdict[tuple[Hashable, int], list[int]] = defaultdict(list)
    sizes: defaultdict[Hashable, int] = defaultdict(int)
    for index, (key, copy) in enumerate(batch):
        sizes[key] += copy.size
        clusters[key, sizes[key] // _CLUSTER_BYTES].append(index)
    return list(clusters.values())
