"""Keep the store current by asking the schedd, for when its queue log cannot be used."""

from collections.abc import Collection

from evrouter.ads.encoding import decode
from evrouter.ads.job import JobId
from evrouter.concurrency.pacing import paced
from evrouter.schedd.constraints import any_of
from evrouter.schedd.link import ScheddLink
from evrouter.view.changes import Changes


class QueryFeed:
    def __init__(self, link: ScheddLink, wanted: str) -> None:
        """Only jobs for which the constraint `wanted` holds are kept, and those in `pinned`."""
        self._link, self._wanted = link, wanted
        self.pinned: list[Collection[JobId]] = []

    async def read(self, changes: Changes, jobs: Collection[JobId] | None) -> None:
        """Fetch these jobs, or all."""
        pinned = [job for each in self.pinned for job in (jobs or each) if job in each]
        constraint = f"({self._wanted} || {any_of(pinned)})"
        if jobs is not None:
            constraint = f"{any_of(jobs)} && {constraint}"
        rows = dict(await self._link.query(constraint))
        store = changes.store
        if jobs is None:
            store.os_users.clear()  # a generic account can pass to another user
        async for job, packed in paced(rows.items()):
            if store.replace(job, decode(packed)):
                changes.on_change(job)
        async for job in paced(store.jobs() if jobs is None else jobs):
            if job not in rows:
                changes.remove(job)
