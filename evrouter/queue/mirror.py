"""The mirror of one schedd's queue.

The queue log is the first choice: it costs the schedd nothing and shows every write in order.
Without it, the jobs that events name are queried, and all of them now and then.
"""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import chain, compress, islice

from evrouter.classad.ad import Ad
from evrouter.classad.edit import Answer, Edit, Verdict, flush
from evrouter.classad.job import JobId
from evrouter.concurrency import Batcher, shared
from evrouter.config.settings import Settings
from evrouter.errors import EvrouterError
from evrouter.queue.log_feed import LogFeed
from evrouter.queue.queries import Selection, any_of, fetch, misread_jobs
from evrouter.queue.queue_log import DamagedLogError
from evrouter.queue.store import JobStore, Listener
from evrouter.queue.tail import Tail
from evrouter.schedd.link import SCAN_REST, ScheddLink
from evrouter.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

_AUDIT_INTERVAL = 900
_FLUSH_DELAY = 6
_FLUSHED_AT_ONCE = 100
_OTHERS_TRIED = 3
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
        self._log_changed = asyncio.Event()
        self._given_up: list[LogFeed] = []
        self._store_is_from_log = False
        self._unseen: list[JobId] = []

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
        if not self._log and not self.problem:
            await self._try_log()
        await self.catch_up()
        self._is_loaded = True

    async def catch_up(self, *jobs: JobId) -> None:
        """Return once every durable write made before now to these jobs, or to any, is seen."""
        if self._log:
            await self._log_reads(None)
        if not self._log:
            await self._fetches(jobs)
            if self._log:
                await self.catch_up(*jobs)

    async def edit(self, edit: Edit) -> Answer:
        """Returns once the effect is in the store."""
        answer = await self.link.edit(edit, self.store.owner_of(edit.job))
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

    async def reveal(self, job: JobId) -> None:
        """The same for a job that was announced and is not in the store."""
        if self._log and not self.link.read_only:
            answer = await self.edit(flush(job))
            if answer.verdict is Verdict.DONE and job not in self.store:
                self._unseen = [job]  # it has just left, or the log is not the schedd's
                await self.audit()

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
        while True:
            self._log_changed.clear()
            waits = [self._log_changed.wait(), *([self._log.tail.changed()] if self._log else [])]
            tasks = list(map(asyncio.ensure_future, waits))
            try:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in tasks:
                    task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            while self._given_up:
                self._given_up.pop().close()
            with contextlib.suppress(EvrouterError):
                await self.catch_up()

    async def safety_net(self, settings: Callable[[], Settings]) -> None:
        """Check the log now and then. Without it, query the queue, and try it ever less often."""
        waited, retry_after = 0.0, settings().polling_period
        while True:
            interval, polling_period = settings().resync_interval, settings().polling_period
            await asyncio.sleep(pause := interval or polling_period)
            waited += pause
            try:
                if self.link.problem:
                    await self.link.reconnected()
                if self._log and waited >= (interval or _AUDIT_INTERVAL):
                    waited, retry_after = 0, polling_period
                    await self.audit()
                elif self.problem and waited >= retry_after:
                    waited, retry_after = 0, min(2 * retry_after, _AUDIT_INTERVAL)
                    await self.audit()
                if not self._log:
                    await self.catch_up()
            except EvrouterError as error:
                log.debug("%s was not checked: %s", self.label, error)

    async def _read_log(self, _: list[None]) -> None:
        async with self._reading:
            try:
                reloaded = self._log is not None and await self._log.read(self._listener)
            except (OSError, DamagedLogError) as error:
                self._metrics.log_gaps.labels(self.label, "queue").inc()
                self._use(None, _unreadable(error))
                return
        if reloaded:
            await self._listener.reloaded()

    async def _fetch(self, wanted: list[tuple[JobId, ...]]) -> None:
        jobs = {job for some in wanted for job in some}
        async with self._reading:
            if self._log:
                return  # it has come back meanwhile
            if self._store_is_from_log:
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
        self._store_is_from_log = False
        await self._listener.reloaded()

    async def _query_users(self, _: list[None]) -> None:
        self.store.os_users |= await self.link.os_users()

    async def _flush(self, jobs: list[JobId]) -> None:
        """One write serves them all. If they have left, one to another job shows how they ended."""
        size, gone = _FLUSHED_AT_ONCE, set[JobId]()
        groups = (jobs[start : start + size] for start in range(0, len(jobs), size))
        others = (job for job in self.store.jobs() if job not in gone)
        for some in chain(groups, ([job] for job in islice(others, _OTHERS_TRIED))):
            writes = (self.link.edit(flush(job), self.store.owner_of(job)) for job in some)
            verdicts = [answer.verdict for answer in await asyncio.gather(*writes)]
            gone.update(compress(some, (each is Verdict.NO_SUCH_JOB for each in verdicts)))
            if Verdict.DONE in verdicts:
                if Verdict.NO_SUCH_JOB in verdicts:  # that job may have left after the write
                    await self.link.edit(flush(some[verdicts.index(Verdict.DONE)]))
                await self.catch_up(*some)
                for job in gone:
                    self.forget(job)
                return

    async def _audit(self, _: list[None]) -> None:
        if not self._log or await self._misread_jobs(self.store, self.catch_up):
            await self._try_log()
            await self.catch_up()

    async def _misread_jobs(
        self, store: JobStore, read: Callable[[], Awaitable[object]]
    ) -> list[JobId]:
        async def reveal(jobs: list[JobId]) -> None:
            """A late-materialized job is among what the schedd holds back from its log."""
            if self.link.read_only:
                await asyncio.sleep(_FLUSH_DELAY)
            else:
                await asyncio.gather(
                    *(self.link.edit(flush(job)) for job in jobs[:_FLUSHED_AT_ONCE])
                )
            await read()

        checked = f"{self._selection.ours} || {any_of(self._unseen)}"
        wrong = await misread_jobs(self.link, store, checked, read, reveal)
        self.link.end_queries()
        return wrong

    async def _try_log(self) -> None:
        """Read the queue log from its start, on the side, and use it if it is this schedd's."""
        if (path := self.link.settings.queue_log) is None:
            return None
        with contextlib.ExitStack() as unless_used:
            try:
                await asyncio.to_thread(path.stat)
                feed = LogFeed(Tail(path), JobStore())
                unless_used.callback(feed.close)
                await feed.read(Listener())
                if wrong := await self._misread_jobs(feed.store, partial(feed.read, Listener())):
                    self._metrics.corrections.labels(self.label).inc(len(wrong))
                    return self._use(
                        None, f"is not this schedd's: job {wrong[0]} is missing or differs"
                    )
                async with self._reading:
                    await feed.read(Listener())
                    unless_used.pop_all()
                    trial, feed.store = feed.store, self.store
                    self._use(feed, None)
                    await self.store.become(trial, self._listener)
            except (OSError, DamagedLogError) as error:
                return self._use(None, _unreadable(error))
        return await self._listener.reloaded()

    def _use(self, feed: LogFeed | None, why_not: str | None) -> None:
        name = f"the queue log {self.link.settings.queue_log} of {self.label}"
        if why_not and not self.problem:
            log.warning("%s %s; using queries instead, which is slower", name, why_not)
        elif self.problem and not why_not:
            log.info("%s is in use again", name)
        self.problem = why_not and f"{name} {why_not}"
        self._given_up += [self._log] if self._log else []
        self._log = feed
        self._store_is_from_log |= feed is not None
        self._log_changed.set()


def _unreadable(error: Exception) -> str:
    return f"cannot be read: {getattr(error, 'strerror', error)}"
