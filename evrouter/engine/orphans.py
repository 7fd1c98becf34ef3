"""Remove copies that bear this router's name and belong to no original."""

import asyncio
import contextlib
import logging
import time

from evrouter.classad.ad import Ad
from evrouter.classad.edit import Edit
from evrouter.classad.job import JobId, Status, status_of
from evrouter.concurrency import Tasks
from evrouter.errors import EvrouterError
from evrouter.lifecycle.leaving import release_copy
from evrouter.lifecycle.pair import leaves_by_itself, stays_when_removed
from evrouter.queue.mirror import QueueMirror

log = logging.getLogger("evrouter.decisions")


class Orphans:
    def __init__(self, found: asyncio.Queue[JobId], destination: QueueMirror) -> None:
        self._found, self._mirror = found, destination
        self._tasks = Tasks()
        self._since: dict[JobId, float] = {}

    async def run(self) -> None:
        while copy := await self._found.get():
            if copy not in self._tasks and self._lingering(copy):
                self._tasks.start(self._remove(copy), copy)

    def stuck(self, after: float) -> list[JobId]:
        long_ago = time.monotonic() - after
        return [copy for copy, since in self._since.copy().items() if since < long_ago]

    def _lingering(self, copy: JobId) -> Ad | None:
        ad = self._mirror.store.get(copy)
        return None if ad and leaves_by_itself(ad) else ad

    async def _remove(self, copy: JobId) -> None:
        self._since[copy] = time.monotonic()
        pause = 1
        while ad := self._lingering(copy):
            with contextlib.suppress(EvrouterError):
                if status_of(ad) != Status.REMOVED:
                    log.warning("job=- copy=%s route=- removed: it is no original's copy", copy)
                    await self._mirror.edit(Edit(copy, {}, remove_reason="JobRouter orphan"))
                if stays_when_removed(ad):
                    await self._mirror.edit(release_copy(copy, ad))
                await self._mirror.catch_up(copy)
            await asyncio.sleep(pause)
            pause = min(pause * 2, 60)
        del self._since[copy]
