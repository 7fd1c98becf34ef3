"""Follow a schedd's job event log. An event only makes the router look at the job it names."""

import asyncio
import contextlib
import logging
from collections.abc import Collection, Container
from pathlib import Path

from evrouter.classad.job import JobId, Status
from evrouter.concurrency import Tasks
from evrouter.errors import EvrouterError
from evrouter.queue.event_log import Event, EventLogParser
from evrouter.queue.mirror import QueueMirror
from evrouter.queue.tail import NewFile, Tail
from evrouter.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

# These events can be written before the queue changes, and nothing marks the moment when it has.
# For each, the states that show that it has. A job that has finished for good shows it too.
_STATUS_AFTER = {
    1: (Status.RUNNING,),  # execute
    2: (Status.IDLE, Status.HELD),  # executable error
    4: (Status.IDLE, Status.HELD),  # evict
    5: (Status.IDLE, Status.HELD),  # terminate
    7: (Status.IDLE, Status.HELD),  # shadow exception
    9: (),  # abort
    10: (Status.SUSPENDED,),
    11: (Status.RUNNING,),
    12: (Status.HELD,),
}
_SUBMIT = 0
_BETWEEN_FLUSHES = 1
_PAUSES_BETWEEN_LOOKS = (0.005, 0.025, 0.1, 0.4, 1.5, 5, 20)


class EventFeed:
    def __init__(
        self, path: Path, mirror: QueueMirror, copies: Container[JobId], metrics: Metrics
    ) -> None:
        self._path, self._mirror, self._copies, self._metrics = path, mirror, copies, metrics
        self._tasks = Tasks()
        self._submitted: list[JobId] = []
        self._tail: Tail | None = None
        self.problem: str | None = None
        # Opened before the queue is first read, so that no event falls between the two.
        try:
            self._tail = Tail(path)
            self._tail.skip_to_end()
        except OSError as error:
            self._report(error)

    @property
    def unread_bytes(self) -> int:
        return self._tail.unread_bytes if self._tail else 0

    async def run(self) -> None:
        parser = EventLogParser()
        while self._tail:
            try:
                async for piece in self._tail.read():
                    if isinstance(piece, NewFile):
                        parser = EventLogParser()
                        self._new_file(piece)
                    else:
                        self._handle(parser.feed(piece))
                self.problem = None
            except OSError as error:
                self._report(error)
            await self._tail.changed()

    def _new_file(self, file: NewFile) -> None:
        if file.after_gap:
            self._metrics.log_gaps.labels(self._mirror.label, "event").inc()
        # Even an orderly rotation can hide a file, or an event that was written to the old one.
        self._tasks.start(self._catch_up(()))

    def _handle(self, events: list[Event]) -> None:
        self._metrics.events.labels(self._mirror.label).inc(len(events))
        if events:
            self._tasks.start(self._catch_up({event.job for event in events}))
        self._submitted += [job for code, job in events if code == _SUBMIT]
        if self._submitted and "flush" not in self._tasks:
            self._tasks.start(self._await_jobs(), "flush")
        for code, job in events:
            if code in _STATUS_AFTER and job in self._copies:
                self._tasks.start(self._watch(job, code), job)

    async def _catch_up(self, jobs: Collection[JobId]) -> None:
        while True:
            with contextlib.suppress(EvrouterError):
                return await self._mirror.catch_up(*jobs)
            await asyncio.sleep(1)
            await self._mirror.link.reconnected()

    async def _await_jobs(self) -> None:
        """The schedd holds late-materialized jobs back from its queue log."""
        mirror = self._mirror
        while jobs := self._submitted:
            self._submitted = []
            with contextlib.suppress(EvrouterError):
                if mirror.follows_log:
                    await mirror.catch_up()
                    for job in [job for job in jobs if job not in mirror.store][-1:]:
                        await mirror.reveal(job)
                        await asyncio.sleep(_BETWEEN_FLUSHES)
        self._tasks.forget("flush")

    async def _watch(self, job: JobId, code: int) -> None:
        for pause in _PAUSES_BETWEEN_LOOKS:
            await asyncio.sleep(pause)
            if self._shows(job, code):
                break
            with contextlib.suppress(EvrouterError):
                await self._mirror.flush(job)

    def _shows(self, job: JobId, code: int) -> bool:
        """Whether the mirror has caught up with the event."""
        ad = self._mirror.store.get(job)
        if ad is None or ad.integer("JobFinishedHookDone"):
            return True
        return ad.integer("JobStatus") in _STATUS_AFTER[code]

    def _report(self, error: OSError) -> None:
        problem = f"the event log {self._path} cannot be read: {error.strerror}"
        if problem != self.problem:
            log.warning("%s; changes will be seen later than they could be", problem)
        self.problem = problem
