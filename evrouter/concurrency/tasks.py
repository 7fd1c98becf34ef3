"""Background tasks that have an owner, and whose faults are logged."""

import asyncio
import logging
from collections.abc import Coroutine, Hashable

log = logging.getLogger(__name__)


class Tasks:
    """At most one task for each key, such as a job."""

    def __init__(self) -> None:
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._tasks

    def start(self, work: Coroutine[None, None, None], key: Hashable = None) -> None:
        """It replaces the task that has this key. One with no key runs beside all others."""
        key = key or object()
        self.cancel(key)
        task = self._tasks[key] = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._ended(key, task))

    def cancel(self, key: Hashable) -> None:
        if task := self._tasks.pop(key, None):
            task.cancel()

    def cancel_all(self) -> None:
        for key in list(self._tasks):
            self.cancel(key)

    def _ended(self, key: Hashable, task: asyncio.Task[None]) -> None:
        if self._tasks.get(key) is task:
            del self._tasks[key]
        if not task.cancelled() and task.exception():
            log.error("a background task met a fault in evrouter", exc_info=task.exception())
