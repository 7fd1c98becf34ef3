"""Which copy belongs to which original."""

import asyncio
import sys

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, one_line
from evrouter.classad.job import JobId, Status, status_of
from evrouter.concurrency import paced
from evrouter.lifecycle.pair import Pair, belongs
from evrouter.queue.store import JobStore
from evrouter.state.stored import Link, Stored


class Pairs:
    """A link lasts until the pair is forgotten, whatever a user does to the copy's attributes."""

    def __init__(self, router: str, originals: JobStore, copies: JobStore, stored: Stored) -> None:
        """Links that an earlier process has stored count for more than what the ads say now."""
        self._router, self.originals, self.copies = router, originals, copies
        self.original_of: dict[JobId, JobId] = {}
        self._links: dict[JobId, Link] = {}  # by original
        self.expected = {link.copy: link for link in stored.links}  # until the start is over
        self._last_seen: dict[JobId, Ad] = {}  # of copies that have left the queue
        self._at_start = True
        self._owed = stored.hook_inputs.owed
        # Jobs that claim to be our copies, and are no original's.
        self.orphans: asyncio.Queue[JobId] = asyncio.Queue()
        # A link that has ended can stay on disk: its copy has gone, or is on its way out.
        self.links_changed = asyncio.Event()

    def pair(self, job: JobId) -> Pair:
        original, copy = self.originals.get(job), self.copy_of(job)
        owed = self._owed[job].keyword if job in self._owed else None
        if copy is None:
            return Pair(job, original, owed_cleanup=owed)
        if ad := None if copy in self._last_seen else self.copies.get(copy):
            return Pair(job, original, copy, ad, owed_cleanup=owed)
        # With no last ad, a reload of the queue has yet to report that it left.
        last_ad = self._last_seen.get(copy) or Ad.of({"JobStatus": "0"})
        return Pair(job, original, copy, last_ad, copy_gone=True, owed_cleanup=owed)

    def copy_of(self, job: JobId) -> JobId | None:
        link = self._links.get(job)
        return link.copy if link else None

    def links(self) -> list[Link]:
        return list(self._links.values())

    def is_copy(self, job: JobId) -> bool:
        """Of a job in the source queue."""
        return self.originals is self.copies and job in self.original_of

    def put_on_route(self, job: JobId, route: str) -> None:
        if (link := self._links.get(job)) and link.route != route:
            link.route = route
            self.links_changed.set()

    def changed(self, copy: JobId) -> JobId | None:
        """Take note of any job in the destination queue. Returns its original, if it has one."""
        if self._may_be_unlinked_copy(copy) and (ad := self.copies.get(copy)):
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
                self.orphans.put_nowait(link.copy)

    async def link_all(self) -> None:
        """Of several copies of one original, one that is not removed wins, and then the oldest."""
        removed = []
        async for copy in paced(self.copies.jobs()):
            if self._may_be_unlinked_copy(copy) and (ad := self.copies.get(copy)):
                if status_of(ad) == Status.REMOVED:
                    removed.append(copy)
                else:
                    self._link(copy, ad)
        async for copy in paced(removed):
            self.changed(copy)
        self._at_start = False
        self.expected.clear()

    def _may_be_unlinked_copy(self, copy: JobId) -> bool:
        return copy not in self.original_of and (
            copy in self.expected or self.copies.has(copy, attr.ROUTED_BY)
        )

    def _link(self, copy: JobId, ad: Ad) -> None:
        link = self._claimed_link(copy, ad)
        if link is None:
            return
        job = link.original
        original = self.originals.get(job)
        if (
            original is None
            or job in self._links
            or (copy == job and self.originals is self.copies)
            or not belongs(copy, ad, original, self._router, at_start=self._at_start)
        ):
            self.orphans.put_nowait(copy)
            return
        self.original_of[copy], self._links[job] = job, link
        self.links_changed.set()

    def _claimed_link(self, copy: JobId, ad: Ad) -> Link | None:
        submitted, expected = ad.integer("QDate"), self.expected.get(copy)
        if expected and expected.submitted == submitted:
            return Link(copy, submitted, expected.original, sys.intern(expected.route))
        job = JobId.parse(ad.string(attr.ROUTED_FROM))
        if job is None or ad.string(attr.ROUTED_BY) != self._router:
            return None
        route = one_line(ad.string(attr.ROUTE_NAME) or "", 200)
        return Link(copy, submitted, job, sys.intern(route))
