"""How a feed tells the rest of the router that a job has changed."""

from collections.abc import Callable

from evrouter.ads.ad import Ad
from evrouter.ads.job import JobId
from evrouter.concurrency.pacing import paced
from evrouter.view.store import JobStore


class Changes:
    """The current store, and the one listener to it."""

    def __init__(self) -> None:
        self.store = JobStore()
        self.on_change: Callable[[JobId], None] = lambda job: None
        self.on_leave: Callable[[JobId, Ad], None] = lambda job, last_ad: None

    def remove(self, job: JobId) -> None:
        last_ad = self.store.get(job)
        if last_ad is not None:
            self.store.remove(job)
            self.on_leave(job, last_ad)

    async def swap(self, store: JobStore) -> None:
        old, self.store = self.store, store
        async for job in paced(old.jobs()):
            if job not in store and (last_ad := old.get(job)):
                self.on_leave(job, last_ad)
