"""Read the configuration again, and put it in force if it is sound."""

import asyncio
import logging
import time

from evrouter.config.load import activate_bindings, load_config
from evrouter.daemon import gauges, systemd
from evrouter.daemon.configuration import Configuration
from evrouter.daemon.router import Router
from evrouter.errors import EvrouterError

log = logging.getLogger(__name__)


class Reloader:
    def __init__(self, router: Router, local_name: str | None) -> None:
        self._router, self._local_name = router, local_name
        self._wanted = asyncio.Event()
        self.request = self._wanted.set
        self.problem: str | None = None
        router.metrics.reload_ok.set_function(lambda: self.problem is None)

    async def run(self) -> None:
        while True:
            await self._wanted.wait()
            self._wanted.clear()
            systemd.notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
            await self._reload()
            systemd.notify("READY=1")

    async def _reload(self) -> None:
        router, configuration = self._router, self._router.configuration
        try:
            config = await asyncio.to_thread(load_config, self._local_name)
            new = Configuration(config)
            configuration.check_successor(new)
            activate_bindings(self._local_name, config)
        except EvrouterError as error:
            self.problem = f"the last reload was refused: {error}"
            log.error("reload refused, and the last good configuration stays: %s", error)
            return
        self.problem = None
        configuration.replace_with(new)
        gauges.export_configuration(router.metrics, configuration, router.places)
        configuration.report_new_problems()
        await router.credentials.refresh_tokens()
        router.places.reconsider()
        router.dispatch.look_at_all()
        log.info("reloaded, with %d routes", len(configuration.table.routes))
