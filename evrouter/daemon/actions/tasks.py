"""At most one background task for each job."""

import asyncio
import logging
from collections.abc import Coroutine

from evrouter.ads.job import JobId

log = logging.getLogger(__name__)


class JobTasks:
    def __init__(self) -> None:
        self._tasks: dict[JobId, asyncio.Task[None]] = {}

    def __contains__(self, job: JobId) -> bool:
        return job in self._tasks

    def start(self, job: JobId, work: Coroutine[None, None, None]) -> None:
        self.cancel(job)
        task = self._tasks[job] = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._ended(job, task))

    def cancel(self, job: JobId) -> None:
        if task := self._tasks.pop(job, None):
            task.cancel()

    def _ended(self, job: JobId, task: asyncio.Task[None]) -> None:
        if self._tasks.get(job) is task:
            del self._tasks[job]
        if not task.cancelled() and task.exception():
            log.error("job=%s met a fault in evrouter", job, exc_info=task.exception())
