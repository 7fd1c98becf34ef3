"""The safety net: compare what the queue log gave us with what the schedd itself says."""

from collections.abc import Awaitable, Callable

from evrouter.ads.ad import unquote
from evrouter.ads.encoding import decode
from evrouter.ads.job import JobId
from evrouter.concurrency.pacing import paced
from evrouter.schedd import calls
from evrouter.schedd.constraints import any_of
from evrouter.schedd.link import ScheddLink
from evrouter.view.changes import Changes

# Always written durably, so the log never lags behind in them.
_COMPARED = ("GlobalJobId", "Managed", "ManagedManager", "RoutedBy", "RoutedFromJobId")
_SAMPLE = 100


async def misread_jobs(
    link: ScheddLink, changes: Changes, ours: str, catch_up: Callable[[], Awaitable[None]]
) -> list[JobId]:
    """The router's own jobs, and those of a sample, that the store lacks or has wrong."""
    rows = await link.query(ours, _COMPARED) + await link.query("true", _COMPARED, _SAMPLE)
    await catch_up()
    suspects = {job: text async for job, text in paced(rows) if _differs(changes, (job, text))}
    if not suspects:
        return []
    # A job may have changed since it was asked for, so it counts only if it has stayed the same.
    again = await link.query(any_of(suspects), _COMPARED)
    return [row[0] for row in again if suspects[row[0]] == row[1] and _differs(changes, row)]


def _differs(changes: Changes, row: calls.Row) -> bool:
    ad = changes.store.get(row[0])
    lines = (line.partition(" ") for line in decode(row[1]).split("\n"))
    # Only plain strings are compared: the log keeps any other value as it was typed.
    return ad is None or any(
        name not in ad or ad.string(name) not in (None, unquote(value))
        for name, _, value in lines
        if name in _COMPARED and unquote(value) is not None
    )
