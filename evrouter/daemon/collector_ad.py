"""The router's ad in the collector, which `condor_status -any` shows."""

import logging
import time
from importlib.metadata import version

from evrouter.ads.ad import quote
from evrouter.daemon.configuration import Configuration
from evrouter.schedd import calls
from evrouter.schedd.calls import CallError
from evrouter.schedd.workers import Workers

log = logging.getLogger(__name__)

_TYPE = "Job_Router"


class CollectorAd:
    def __init__(self, configuration: Configuration, workers: Workers) -> None:
        self._workers, self._failing = workers, False
        host, name = configuration.table.config.get("FULL_HOSTNAME"), configuration.settings.name
        self._name = name if "@" in name else f"{name}@{host}"
        self._ad: dict[str, str | int] = {
            "MyType": _TYPE,
            "Name": self._name,
            "Machine": host or "",
            "DaemonStartTime": int(time.time()),
            "EvrouterVersion": version("evrouter"),
        }

    async def publish(self) -> None:
        await self._send(calls.Advertise(self._ad, "UPDATE_AD_GENERIC"), timeout=60)

    async def withdraw(self) -> None:
        query: dict[str, str | int] = {"MyType": "Query", "TargetType": _TYPE, "Name": self._name}
        query["Requirements"] = f"Name == {quote(self._name)}"
        if not self._failing:
            await self._send(calls.Advertise(query, "INVALIDATE_ADS_GENERIC"), timeout=2)

    async def _send(self, call: calls.Advertise, timeout: float) -> None:
        try:
            await self._workers.call_once(call, timeout)
            self._failing = False
        except CallError as error:
            if not self._failing:
                log.warning("the collector was not updated, which does not affect jobs: %s", error)
            self._failing = True
