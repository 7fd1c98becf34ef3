"""Which copy belongs to which original."""

import sys
from collections.abc import Callable, Iterable

import msgspec

from evrouter.ads.ad import Ad
from evrouter.ads.encoding import one_line
from evrouter.ads.job import JobId, Status
from evrouter.concurrency.pacing import paced
from evrouter.daemon.tracking.queues import Queues
from evrouter.pairs import attributes as attr
from evrouter.pairs.belonging import belongs
from evrouter.pairs.pair import Pair, status_of


class Link(msgspec.Struct, array_like=True, gc=False):
    copy: JobId
    submitted: int | None  # the copy's QDate, which tells it from a later job with the same id
    original: JobId
    route: str


class Copies:
    """A link lasts until the pair is forgotten, whatever a user does to the copy's attributes."""

    def __init__(self, router: str, queues: Queues) -> None:
        self._router, self._queues = router, queues
        self.original_of: dict[JobId, JobId] = {}
        self._links: dict[JobId, Link] = {}  # by original
        self._expected: dict[JobId, Link] = {}  # by copy, until the start is over
        self._last_seen: dict[JobId, Ad] = {}  # of copies that have left the queue
        self._at_start = True
        # Called for a job that claims to be our copy and is no original's.
        self.on_stray: Callable[[JobId], None] = lambda copy: None
        self.on_link: Callable[[], None] = lambda: None
        queues.destination.pin(self.original_of)
        queues.destination.pin(self._expected)

    def pair(self, job: JobId) -> Pair:
        original, copy = self._queues.source.get(job), self.copy_of(job)
        if copy is None:
            return Pair(job, original)
        if ad := None if copy in self._last_seen else self._queues.destination.get(copy):
            return Pair(job, original, copy, ad)
        # With no last ad, a reload of the queue has yet to report that it left.
        last_ad = self._last_seen.get(copy) or Ad.of({"JobStatus": "0"})
        return Pair(job, original, copy, last_ad, copy_gone=True)

    def copy_of(self, job: JobId) -> JobId | None:
        link = self._links.get(job)
        return link.copy if link else None

    def links(self) -> list[Link]:
        return list(self._links.values())

    def expect(self, links: Iterable[Link]) -> None:
        """An earlier process had these. They count for more than what the ads say now."""
        self._expected.update((link.copy, link) for link in links)

    def put_on_route(self, job: JobId, route: str) -> None:
        if (link := self._links.get(job)) and link.route != route:
            link.route = route
            self.on_link()

    def changed(self, copy: JobId) -> JobId | None:
        """Take note of any job in the destination queue. Returns its original, if it has one."""
        if self._may_be_unlinked_copy(copy) and (ad := self._queues.destination.get(copy)):
            self._link(copy, ad)
        return self.original_of.get(copy)

    def left(self, copy: JobId, last_ad: Ad) -> JobId | None:
        if copy in self.original_of:
            self._last_seen[copy] = last_ad
        return self.original_of.get(copy)

    def unlink(self, job: JobId) -> None:
        if link := self._links.pop(job, None):
            del self.original_of[link.copy]
            if not self._last_seen.pop(link.copy, None):
                self.on_stray(link.copy)

    async def link_all(self) -> None:
        """Of several copies of one original, one that is not removed wins, and then the oldest."""
        destination, removed = self._queues.destination, []
        async for copy in paced(destination.changes.store.jobs()):
            if self._may_be_unlinked_copy(copy) and (ad := destination.get(copy)):
                if status_of(ad) == Status.REMOVED:
                    removed.append(copy)
                else:
                    self._link(copy, ad)
        async for copy in paced(removed):
            self.changed(copy)
        self._at_start = False
        self._expected.clear()

    def _may_be_unlinked_copy(self, copy: JobId) -> bool:
        store = self._queues.destination.changes.store
        return copy not in self.original_of and (
            copy in self._expected or store.has(copy, attr.ROUTED_BY)
        )

    def _link(self, copy: JobId, ad: Ad) -> None:
        link = self._claimed_link(copy, ad)
        if link is None:
            return
        job, queues = link.original, self._queues
        original = queues.source.get(job)
        if (
            original is None
            or job in self._links
            or (copy == job and queues.source is queues.destination)
            or not belongs(copy, ad, original, self._router, at_start=self._at_start)
        ):
            self.on_stray(copy)
            return
        self.original_of[copy], self._links[job] = job, link
        self.on_link()

    def _claimed_link(self, copy: JobId, ad: Ad) -> Link | None:
        submitted, expected = ad.integer("QDate"), self._expected.get(copy)
        if expected and expected.submitted == submitted:
            return Link(copy, submitted, expected.original, sys.intern(expected.route))
        job = JobId.parse(ad.string(attr.ROUTED_FROM))
        if job is None or ad.string(attr.ROUTED_BY) != self._router:
            return None
        route = one_line(ad.string(attr.ROUTE_NAME) or "", 200)
        return Link(copy, submitted, job, sys.intern(route))
