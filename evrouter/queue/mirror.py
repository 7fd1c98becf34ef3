"""The mirror of one schedd's queue.

The queue log is the first choice: it costs the schedd nothing and shows every write in order.
Without it, the jobs that events name are queried, and all of them now and then.
"""

import asyncio
import contextlib
import logging

from evrouter.classad.ad import Ad
from evrouter.classad.edit import Answer, Edit, Verdict, flush
from evrouter.classad.job import JobId
from evrouter.concurrency import Batcher, shared
from evrouter.errors import EvrouterError
from evrouter.queue.log_feed import LogFeed
from evrouter.queue.queries import Selection, fetch, misread_jobs
from evrouter.queue.queue_log import DamagedLogError
from evrouter.queue.store import JobStore, Listener
from evrouter.queue.tail import Tail
from evrouter.schedd.link import SCAN_REST, ScheddLink
from evrouter.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

_AUDIT_INTERVAL = 900
_MOST_IDS_IN_A_QUERY = 20_000


class QueueMirror:
    def __init__(
        self,
        link: ScheddLink,
        selection: Selection,
        store: JobStore,
        listener: Listener,
        metrics: Metrics,
    ) -> None:
        """The listener is told of the changes after `load`."""
        self.link, self.store, self.label = link, store, link.settings.label
        self._selection, self._listeners, self._metrics = selection, (Listener(), listener), metrics
        self._is_loaded = False
        # Why the queue log is not used, where one is configured.
        self.problem: str | None = None
        self._log: LogFeed | None = None
        self._log_reads: Batcher[None, None] = shared(self._read_log)
        self._fetches: Batcher[tuple[JobId, ...], None] = shared(self._fetch, rest=SCAN_REST)
        self._flushes = shared(self._flush, rest=SCAN_REST)
        self._audits: Batcher[None, None] = shared(self._audit, rest=SCAN_REST)
        self._user_queries: Batcher[None, None] = shared(self._query_users)
        self._reading = asyncio.Lock()
        self._mode_changed = asyncio.Event()

    @property
    def follows_log(self) -> bool:
        return self._log is not None

    @property
    def unread_bytes(self) -> int:
        return self._log.tail.unread_bytes if self._log else 0

    @property
    def _listener(self) -> Listener:
        return self._listeners[self._is_loaded]

    async def load(self) -> None:
        """Read the queue log from its start, and use it if it is this schedd's."""
        path = self.link.settings.queue_log
        if path is not None and not self._log and not self.problem:
            try:
                path.stat()
                self._log = LogFeed(Tail(path), self.store)
            except OSError as error:
                self._give_up_log(f"cannot be read: {error.strerror}")
        await self.catch_up()
        await self.audit()
        self._is_loaded = True

    async def catch_up(self, *jobs: JobId) -> None:
        """Return once every durable write made before now to these jobs, or to any, is seen."""
        if self._log:
            await self._log_reads(None)
        if not self._log:
            await self._fetches(jobs)

    async def edit(self, edit: Edit) -> Answer:
        """Returns once the effect is in the store."""
        answer = await self.link.edit(edit)
        await self.catch_up(edit.job)
        if answer.verdict is Verdict.NO_SUCH_JOB:
            self.forget(edit.job)
        return answer

    def forget(self, job: JobId) -> None:
        """The schedd has said that the job has left, which its log may show only later."""
        self.store.remove(job, self._listener)

    async def flush(self, job: JobId) -> None:
        """Also see the changes that the schedd holds back from its log for five seconds."""
        await self.catch_up(job)
        if self._log and not self.link.read_only and job in self.store:
            await self._flushes(job)

    async def account_of(self, ad: Ad) -> str:
        """From the schedd's user record. A job's own `OsUser` may be forged, on HTCondor 23."""
        user, owner = ad.string("User") or "", ad.string("Owner") or ""
        if not self._log and user not in self.store.os_users:
            await self._user_queries(None)
            self.store.os_users.setdefault(user, owner)
        return self.store.os_users.get(user, owner)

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
        async with self._reading:
            try:
                reloaded = self._log is not None and await self._log.read(self._listener)
            except (OSError, DamagedLogError) as error:
                self._metrics.log_gaps.labels(self.label, "queue").inc()
                self._give_up_log(f"cannot be read: {getattr(error, 'strerror', error)}")
                return
        if reloaded:
            await self._listener.reloaded()

    async def _fetch(self, wanted: list[tuple[JobId, ...]]) -> None:
        jobs = {job for some in wanted for job in some}
        async with self._reading:
            if self._mode_changed.is_set():
                await self._start_afresh()
            elif () in wanted or len(jobs) > _MOST_IDS_IN_A_QUERY:
                await fetch(self.link, self._selection, None, self.store, self._listener)
            else:
                await fetch(self.link, self._selection, jobs, self.store, self._listener)

    async def _start_afresh(self) -> None:
        """Replace what the log gave, in one step, by what the schedd says."""
        fresh = JobStore()
        await fetch(self.link, self._selection, None, fresh, Listener())
        await self.store.become(fresh, self._listener)
        self._mode_changed.clear()
        await self._listener.reloaded()

    async def _query_users(self, _: list[None]) -> None:
        self.store.os_users |= await self.link.os_users()

    async def _flush(self, jobs: list[JobId]) -> None:
        for job in jobs:
            if (await self.edit(flush(job))).verdict is Verdict.DONE:
                return

    async def _audit(self, _: list[None]) -> None:
        for last_chance in (False, True):
            if not self._log:
                return
            wrong = await misread_jobs(self.link, self.store, self._selection.ours, self.catch_up)
            if not wrong or not self._log:
                return
            if last_chance:
                self._metrics.corrections.labels(self.label).inc(len(wrong))
                self._give_up_log(f"is not this schedd's: job {wrong[0]} is missing or differs")
            else:
                async with self._reading:
                    if self._log:
                        self._log.tail.forget()
            await self.catch_up()

    def _give_up_log(self, why: str) -> None:
        self.problem = f"the queue log {self.link.settings.queue_log} of {self.label} {why}"
        log.warning("%s; using queries instead, which is slower", self.problem)
        self._log = None
        self._mode_changed.set()
