"""The router's ad in the collector, which `condor_status -any` shows."""

import asyncio
import contextlib
import logging
import time
from functools import partial
from importlib.metadata import version

from evrouter.classad.ad import quote
from evrouter.errors import CallError
from evrouter.routes.configuration import Configuration
from evrouter.schedd.worker import queries
from evrouter.workers.pool import Call, Workers

log = logging.getLogger(__name__)

_TYPE = "Job_Router"


class CollectorAd:
    def __init__(self, configuration: Configuration, workers: Workers) -> None:
        self._configuration, self._workers, self._failing = configuration, workers, False
        self.outdated = asyncio.Event()
        host, name = configuration.table.config.get("FULL_HOSTNAME"), configuration.settings.name
        self._name = name if "@" in name else f"{name}@{host}"
        self._ad: dict[str, str | int] = {
            "MyType": _TYPE,
            "Name": self._name,
            "Machine": host or "",
            "DaemonStartTime": int(time.time()),
            "EvrouterVersion": version("evrouter"),
        }

    async def keep_published(self) -> None:
        retry_after = 1
        while True:
            self.outdated.clear()
            await self._send(self._ad, "UPDATE_AD_GENERIC", timeout=60)
            interval = self._configuration.settings.collector_interval
            retry_after = min(2 * retry_after, 3600) if self._failing else 1
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(
                    min(retry_after, interval) if self._failing else interval
                ):
                    await self.outdated.wait()

    async def withdraw(self) -> None:
        query: dict[str, str | int] = {"MyType": "Query", "TargetType": _TYPE, "Name": self._name}
        query["Requirements"] = f"Name == {quote(self._name)}"
        if not self._failing:
            await self._send(query, "INVALIDATE_ADS_GENERIC", timeout=2)

    async def _send(self, ad: dict[str, str | int], command: str, timeout: float) -> None:
        send = partial(queries.advertise, ad, command)
        try:
            await self._workers.call(Call.ADVERTISE, send, type(None), "collector", timeout=timeout)
            self._failing = False
        except CallError as error:
            if not self._failing:
                log.warning("the collector was not updated, which does not affect jobs: %s", error)
            self._failing = True
        self._workers.retire("collector")
