"""One schedd's queue as the router sees it.

The queue log is the first choice: it costs the schedd nothing and shows every write in order.
Without it, the jobs that events name are queried, and all of them now and then.
"""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Collection

from evrouter.ads.ad import Ad
from evrouter.ads.edit import Answer, Edit, Verdict, flush
from evrouter.ads.job import JobId
from evrouter.concurrency.batcher import Batcher, shared
from evrouter.errors import EvrouterError
from evrouter.logs.queue_log import DamagedLogError
from evrouter.logs.tail import Tail
from evrouter.schedd.link import SCAN_REST, ScheddLink
from evrouter.telemetry.metrics import Metrics
from evrouter.view.audit import misread_jobs
from evrouter.view.changes import Changes
from evrouter.view.log_feed import LogFeed
from evrouter.view.query_feed import QueryFeed

log = logging.getLogger(__name__)

_AUDIT_INTERVAL = 900
_MOST_IDS_IN_A_QUERY = 20_000


class QueueView:
    def __init__(self, link: ScheddLink, ours: str, wanted: str, metrics: Metrics) -> None:
        """`ours` selects the router's own jobs, and `wanted` those and all it might route."""
        self.link, self._ours, self._metrics = link, ours, metrics
        self.label = link.settings.label
        self.changes = Changes()
        # Called when any job may have changed without notice.
        self.on_reload: Callable[[], Awaitable[None]] = lambda: asyncio.sleep(0)
        # Why the queue log is not used, where one is configured.
        self.problem: str | None = None
        self._log: LogFeed | None = None
        self._queries = QueryFeed(link, wanted)
        self._log_reads: Batcher[None, None] = shared(self._read_log)
        self._fetches: Batcher[JobId | None, None] = shared(self._fetch, rest=SCAN_REST)
        self._flushes = shared(self._flush, rest=SCAN_REST)
        self._audits: Batcher[None, None] = shared(self._audit, rest=SCAN_REST)
        self._user_queries: Batcher[None, None] = shared(self._query_users)
        self._turn = asyncio.Lock()
        self._mode_changed = asyncio.Event()

    @property
    def follows_log(self) -> bool:
        return self._log is not None

    @property
    def unread_bytes(self) -> int:
        return self._log.tail.unread_bytes if self._log else 0

    def get(self, job: JobId) -> Ad | None:
        return self.changes.store.get(job)

    def pin(self, jobs: Collection[JobId]) -> None:
        """Keep following the jobs in this live collection, whatever is done to their ads."""
        self._queries.pinned.append(jobs)

    async def load(self) -> None:
        """Read the queue log from its start, and use it if it is this schedd's."""
        path = self.link.settings.queue_log
        if path is not None and not self._log and not self.problem:
            try:
                path.stat()
                self._log = LogFeed(Tail(path), self.changes)
            except OSError as error:
                self._give_up_log(f"cannot be read: {error.strerror}")
        await self.catch_up()
        await self.audit()

    async def catch_up(self, job: JobId | None = None) -> None:
        """Return once every durable write made before now to this job, or to any, is seen."""
        if self._log:
            await self._log_reads(None)
        if not self._log:
            await self._fetches(job)

    async def edit(self, edit: Edit) -> Answer:
        """Returns once the effect is in view."""
        answer = await self.link.edit(edit)
        await self.catch_up(edit.job)
        if answer.verdict is Verdict.NO_SUCH_JOB:
            self.changes.remove(edit.job)
        return answer

    async def look_closely(self, job: JobId) -> None:
        """Also see the changes that the schedd holds back from its log for five seconds."""
        await self.catch_up(job)
        if self._log and not self.link.read_only and job in self.changes.store:
            await self._flushes(job)

    async def account_of(self, ad: Ad) -> str:
        """From the schedd's user record. A job's own `OsUser` may be forged, on HTCondor 23."""
        user, owner = ad.string("User") or "", ad.string("Owner") or ""
        if not self._log and user not in self.changes.store.os_users:
            await self._user_queries(None)
            self.changes.store.os_users.setdefault(user, owner)
        return self.changes.store.os_users.get(user, owner)

    async def audit(self) -> None:
        await self._audits(None)

    async def follow_log(self) -> None:
        while feed := self._log:
            changed = asyncio.ensure_future(feed.tail.changed())
            ended = asyncio.ensure_future(self._mode_changed.wait())
            try:
                await asyncio.wait([changed, ended], return_when=asyncio.FIRST_COMPLETED)
            finally:
                changed.cancel()
                ended.cancel()
            with contextlib.suppress(EvrouterError):
                await self.catch_up()
            if self._log is None:
                feed.tail.close()

    async def safety_net(self, interval: float | None, polling_period: float) -> None:
        while True:
            if self._log:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._mode_changed.wait(), interval or _AUDIT_INTERVAL)
            else:
                await asyncio.sleep(interval or polling_period)
            try:
                if self.link.problem:
                    await self.link.reconnected()
                await (self.audit() if self._log else self.catch_up())
            except EvrouterError as error:
                log.debug("%s was not checked: %s", self.label, error)

    async def _read_log(self, _: list[None]) -> None:
        async with self._turn:
            try:
                reloaded = self._log is not None and await self._log.read()
            except (OSError, DamagedLogError) as error:
                self._metrics.log_gaps.labels(self.label, "queue").inc()
                self._give_up_log(f"cannot be read: {getattr(error, 'strerror', error)}")
                return
        if reloaded:
            await self.on_reload()

    async def _fetch(self, wanted: list[JobId | None]) -> None:
        jobs = {job for job in wanted if job}
        async with self._turn:
            if self._mode_changed.is_set():
                await self._start_afresh()
            elif None in wanted or len(jobs) > _MOST_IDS_IN_A_QUERY:
                await self._queries.read(self.changes, None)
            else:
                await self._queries.read(self.changes, jobs)

    async def _start_afresh(self) -> None:
        """Replace what the log gave, in one step, by what the schedd says."""
        fresh = Changes()
        await self._queries.read(fresh, None)
        await self.changes.swap(fresh.store)
        self._mode_changed.clear()
        await self.on_reload()

    async def _query_users(self, _: list[None]) -> None:
        self.changes.store.os_users |= await self.link.os_users()

    async def _flush(self, jobs: list[JobId]) -> None:
        for job in jobs:
            if (await self.edit(flush(job))).verdict is Verdict.DONE:
                return

    async def _audit(self, _: list[None]) -> None:
        for last_chance in (False, True):
            if not self._log:
                return
            wrong = await misread_jobs(self.link, self.changes, self._ours, self.catch_up)
            if not wrong or not self._log:
                return
            if last_chance:
                self._metrics.corrections.labels(self.label).inc(len(wrong))
                self._give_up_log(f"is not this schedd's: job {wrong[0]} is missing or differs")
            else:
                async with self._turn:
                    if self._log:
                        self._log.tail.forget()
            await self.catch_up()

    def _give_up_log(self, why: str) -> None:
        self.problem = f"the queue log {self.link.settings.queue_log} of {self.label} {why}"
        log.warning("%s; using queries instead, which is slower", self.problem)
        self._log = None
        self._mode_changed.set()
