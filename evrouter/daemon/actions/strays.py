"""Remove copies that bear this router's name and belong to no original."""

import asyncio
import contextlib
import logging
import time

from evrouter.ads.ad import Ad
from evrouter.ads.edit import Edit
from evrouter.ads.job import JobId, Status
from evrouter.concurrency.tasks import Tasks
from evrouter.errors import EvrouterError
from evrouter.pairs.belonging import leaves_by_itself
from evrouter.pairs.leaving import release
from evrouter.pairs.pair import status_of, stays_when_removed
from evrouter.view.queue_view import QueueView

log = logging.getLogger("evrouter.decisions")


class Strays:
    def __init__(self, destination: QueueView) -> None:
        self._view = destination
        self._tasks = Tasks()
        self._since: dict[JobId, float] = {}

    def see_off(self, copy: JobId) -> None:
        if copy not in self._tasks and self._lingering(copy):
            self._tasks.start(self._see_off(copy), copy)

    def stuck(self, after: float) -> list[JobId]:
        long_ago = time.monotonic() - after
        return [copy for copy, since in self._since.copy().items() if since < long_ago]

    def _lingering(self, copy: JobId) -> Ad | None:
        ad = self._view.get(copy)
        return None if ad and leaves_by_itself(ad) else ad

    async def _see_off(self, copy: JobId) -> None:
        self._since[copy] = time.monotonic()
        pause = 1
        while ad := self._lingering(copy):
            with contextlib.suppress(EvrouterError):
                if status_of(ad) != Status.REMOVED:
                    log.warning("job=- copy=%s route=- removed: it is no original's copy", copy)
                    await self._view.edit(Edit(copy, {}, remove_reason="JobRouter orphan"))
                if stays_when_removed(ad):
                    await self._view.edit(release(copy, ad))
                await self._view.catch_up(copy)
            await asyncio.sleep(pause)
            pause = min(pause * 2, 60)
        del self._since[copy]
