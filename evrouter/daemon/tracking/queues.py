"""The source queue, which has the originals, and the destination queue, which has the copies."""

import asyncio
import contextlib
import time

from evrouter.ads.ad import quote
from evrouter.concurrency.batcher import Batcher, shared
from evrouter.config.settings import Settings
from evrouter.pairs import attributes as attr
from evrouter.schedd.calls import CallError
from evrouter.schedd.link import ScheddLink, UnreachableError
from evrouter.schedd.workers import Workers
from evrouter.telemetry.metrics import Metrics
from evrouter.view.queue_view import QueueView

# An audit scans the queue, and one job that keeps failing must not keep the schedd at that.
_BETWEEN_AUDITS = 60


class Queues:
    def __init__(
        self, settings: Settings, workers: Workers, metrics: Metrics, *, read_only: bool
    ) -> None:
        name = quote(settings.name)
        marked = f'{attr.MANAGED} =?= "External" && {attr.CLAIMANT} =?= {name}'
        ours = f"{attr.MANAGER} =?= {name} || {marked}"
        copies = f"{attr.ROUTED_BY} =?= {name}"
        one_schedd = settings.destination is settings.source
        if one_schedd:
            ours += f" || {copies}"
        link = ScheddLink(settings.source, workers, read_only=read_only)
        self.source = self.destination = QueueView(link, ours, f"JobStatus == 1 || {ours}", metrics)
        self.views = [self.source]
        if not one_schedd:
            link = ScheddLink(settings.destination, workers, read_only=read_only)
            self.destination = QueueView(link, copies, copies, metrics)
            self.views.append(self.destination)
        self._recoveries: Batcher[None, None] = shared(self._recover)
        self._next_audit = 0.0

    async def load(self) -> None:
        for view in self.views:
            await view.link.start()
        for view in self.views:
            while True:
                with contextlib.suppress(UnreachableError):
                    await view.load()
                    break
                await view.link.reconnected()

    async def recovered(self) -> None:
        """Return once both schedds answer, and whatever an interrupted call did is in view."""
        await self._recoveries(None)

    async def _recover(self, _: list[None]) -> None:
        if audit := time.monotonic() > self._next_audit:
            self._next_audit = time.monotonic() + _BETWEEN_AUDITS
        for view in self.views:
            while True:
                await view.link.reconnected()
                with contextlib.suppress(UnreachableError, CallError):
                    await view.catch_up()
                    if audit:
                        await view.audit()
                    break
                await asyncio.sleep(1)
