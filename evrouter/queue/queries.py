"""Read a queue by asking the schedd: to check its log, and when the log cannot be used."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from evrouter.classad.ad import decode, unquote
from evrouter.classad.job import JobId
from evrouter.concurrency import paced
from evrouter.queue.store import JobStore, Listener
from evrouter.schedd.link import ScheddLink
from evrouter.schedd.worker.queries import Row


class Selection(NamedTuple):
    """The jobs of a queue that matter to the router."""

    ours: str  # a constraint for the router's own jobs
    wanted: str  # for those, and all that it might route
    followed: Sequence[Collection[JobId]]  # live; wanted whatever is done to their ads


async def fetch(
    link: ScheddLink,
    selection: Selection,
    jobs: Collection[JobId] | None,
    store: JobStore,
    listener: Listener,
) -> None:
    """Bring these jobs up to date in the store, or all."""
    followed = [job for each in selection.followed for job in (jobs or each) if job in each]
    constraint = f"({selection.wanted} || {any_of(followed)})"
    rows = dict(await link.query(constraint if jobs is None else f"{any_of(jobs)} && {constraint}"))
    if jobs is None:
        store.os_users.clear()  # a generic account can pass to another user
    async for job, packed in paced(rows.items()):
        if store.replace(job, decode(packed)):
            listener.changed(job)
    async for job in paced(store.jobs() if jobs is None else jobs):
        if job not in rows:
            store.remove(job, listener)


_COMPARED = ("GlobalJobId", "Managed", "ManagedManager", "RoutedBy", "RoutedFromJobId")
_SAMPLE = 100


async def misread_jobs(
    link: ScheddLink,
    store: JobStore,
    ours: str,
    catch_up: Callable[[], Awaitable[object]],
    reveal: Callable[[list[JobId]], Awaitable[None]],
) -> list[JobId]:
    """The router's own jobs, and those of a sample, that the store lacks or has wrong."""
    rows = await link.query(ours, _COMPARED) + await link.query("true", _COMPARED, _SAMPLE)
    await catch_up()
    suspects = {job: text async for job, text in paced(rows) if _differs(store, (job, text))}
    if not suspects:
        return []
    await reveal(list(suspects))
    # A job may have changed since it was asked for, so it counts only if it has stayed the same.
    again = await link.query(any_of(suspects), _COMPARED)
    return [row[0] for row in again if suspects[row[0]] == row[1] and _differs(store, row)]


def _differs(store: JobStore, row: Row) -> bool:
    ad = store.get(row[0])
    lines = (line.partition(" ") for line in decode(row[1]).split("\n"))
    # Only plain strings are compared: the log keeps any other value as it was typed.
    return ad is None or any(
        name not in ad or ad.string(name) not in (None, unquote(value))
        for name, _, value in lines
        if name in _COMPARED and unquote(value) is not None
    )


def any_of(jobs: Iterable[JobId]) -> str:
    """A constraint: a binary search over runs of ids, as the schedd tries it on every job."""
    runs: list[tuple[JobId, int]] = []
    for job in sorted(set(jobs)):
        if runs and job == (runs[-1][0].cluster, runs[-1][1] + 1):
            runs[-1] = (runs[-1][0], job.proc)
        else:
            runs.append((job, job.proc))
    return _search(runs) if runs else "false"


def _search(runs: Sequence[tuple[JobId, int]]) -> str:
    middle = len(runs) // 2
    (cluster, first), last = runs[middle]
    if middle == 0:
        return f"(ClusterId == {cluster} && ProcId >= {first} && ProcId <= {last})"
    before = f"ClusterId < {cluster}"
    if runs[middle - 1][0].cluster == cluster:
        before += f" || ClusterId == {cluster} && ProcId < {first}"
    return f"(({before}) ? {_search(runs[:middle])} : {_search(runs[middle:])})"
