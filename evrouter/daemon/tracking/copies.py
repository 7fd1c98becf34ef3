"""Which copy belongs to which original."""

from collections.abc import Callable

from evrouter.ads.ad import Ad
from evrouter.ads.job import JobId, Status
from evrouter.daemon.tracking.queues import Queues
from evrouter.pairs import attributes as attr
from evrouter.pairs.pair import Claim, Pair, account_of, claim_of, is_released, status_of
from evrouter.view.pacing import paced


class Copies:
    """A link lasts until the pair is forgotten, whatever a user does to the copy's attributes."""

    def __init__(self, router: str, queues: Queues) -> None:
        self._router, self._queues = router, queues
        self.original_of: dict[JobId, JobId] = {}
        self._copy_of: dict[JobId, JobId] = {}
        self._last_seen: dict[JobId, Ad] = {}  # of copies that have left the queue
        self._adopting = True
        # Called for a job that claims to be our copy and is no original's.
        self.on_stray: Callable[[JobId], None] = lambda copy: None

    def pair(self, job: JobId) -> Pair:
        pair = Pair(job, self._queues.source.get(job))
        if copy := self._copy_of.get(job):
            pair.copy_id, pair.copy_gone = copy, copy in self._last_seen
            pair.copy = self._last_seen.get(copy) or self._queues.destination.get(copy)
            if pair.copy is None:  # a reload of the queue has yet to report that it left
                pair.copy, pair.copy_gone = Ad.of({"JobStatus": "0"}), True
        return pair

    def copy_of(self, job: JobId) -> JobId | None:
        return self._copy_of.get(job)

    def changed(self, copy: JobId) -> JobId | None:
        """Take note of any job in the destination queue. Returns its original, if it has one."""
        store = self._queues.destination.changes.store
        if copy not in self.original_of and store.has(copy, attr.ROUTED_BY):
            self._link(copy)
        return self.original_of.get(copy)

    def left(self, copy: JobId, last_ad: Ad) -> JobId | None:
        if copy in self.original_of:
            self._last_seen[copy] = last_ad
        return self.original_of.get(copy)

    def unlink(self, job: JobId) -> None:
        if copy := self._copy_of.pop(job, None):
            del self.original_of[copy]
            if not self._last_seen.pop(copy, None):
                self.on_stray(copy)

    async def link_all(self) -> None:
        """Of several copies of one original, one that is not removed wins, and then the oldest."""
        store, removed = self._queues.destination.changes.store, []
        async for copy in paced(store.jobs()):
            if copy not in self.original_of and store.has(copy, attr.ROUTED_BY):
                if status_of(store.get(copy) or Ad()) == Status.REMOVED:
                    removed.append(copy)
                else:
                    self._link(copy)
        async for copy in paced(removed):
            self.changed(copy)
        self._adopting = False

    def _link(self, copy: JobId) -> None:
        ad = self._queues.destination.get(copy)
        if ad is None or ad.string(attr.ROUTED_BY) != self._router:
            return
        job = JobId.parse(ad.string(attr.ROUTED_FROM))
        if job is None:
            return
        original = self._queues.source.get(job)
        if original and job not in self._copy_of and self._belongs(copy, ad, job, original):
            self.original_of[copy], self._copy_of[job] = job, copy
        else:
            self.on_stray(copy)

    def _belongs(self, copy: JobId, ad: Ad, job: JobId, original: Ad) -> bool:
        # Anyone can submit a job that names another's as its original.
        if account_of(ad) != account_of(original):
            return False
        if copy == job and self._queues.source is self._queues.destination:
            return False
        status = status_of(ad)
        if status != Status.REMOVED and not (status == Status.COMPLETED and is_released(ad)):
            return True
        # A copy on its way out may be left from an earlier try, unless we know of no such try.
        claimed = claim_of(original, self._router) is Claim.OURS
        return claimed and self._adopting and original.string(attr.ROUTED_TO) == str(copy)
