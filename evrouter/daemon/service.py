"""The daemon's life: its start, the tasks that run side by side, its health, and its stop."""

import asyncio
import logging
import os
import signal
import time
from importlib.metadata import version

from evrouter.concurrency.timers import every
from evrouter.control.protocol import Report
from evrouter.daemon import gauges, systemd
from evrouter.daemon.configuration import Configuration
from evrouter.daemon.control.state import LocalState
from evrouter.daemon.garbage import collect_garbage
from evrouter.daemon.reloader import Reloader
from evrouter.daemon.router import Router
from evrouter.processes.spawner import Spawner
from evrouter.telemetry import http
from evrouter.telemetry.loop_lag import watch_loop_lag

log = logging.getLogger(__name__)

_HEARTBEAT = 1
_UNHEALTHY_AFTER = 30


class Service:
    def __init__(
        self, configuration: Configuration, spawner: Spawner, local_name: str | None
    ) -> None:
        self._configuration, self._router = configuration, Router(configuration, spawner)
        self._reloader = Reloader(self._router, local_name)
        self._ready = False
        self._started = self._last_beat = time.monotonic()
        self._version = version("evrouter")
        self._state = LocalState(self._router, self._about)

    async def run(self) -> None:
        router, settings = self._router, self._configuration.settings
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._reloader.request)
        gauges.export_configuration(router.metrics, self._configuration, router.places)
        for view in router.queues.views:
            gauges.export_view(router.metrics, view, router.event_feeds.get(view))
        probes = {"/healthz": self._health, "/readyz": self._readiness}
        http.serve(settings.metrics_address, router.metrics.registry, probes)
        log.info("evrouter %s is starting as %s", self._version, settings.name)
        self._configuration.report_new_problems()
        await self._state.start()
        # Not later: systemd would time out while a schedd that is down is waited for.
        systemd.notify("READY=1", "STATUS=reading the job queue")
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(router.spawner.run())
            tasks.create_task(self._beat())
            tasks.create_task(watch_loop_lag(router.metrics))
            tasks.create_task(collect_garbage())
            await router.credentials.refresh_tokens()
            await router.follow_queues(tasks, router.reconciler.adopt, router.reconciler.look)
            tasks.create_task(self._state.keep_ledger())
            tasks.create_task(self._reloader.run())
            self._start_timers(tasks)
            self._ready = True
            log.info("ready, with %d existing pairs", len(router.places.held))

    async def stop(self) -> None:
        """Call once `run` has been cancelled."""
        await self._router.reconciler.stop()
        await self._state.stop()
        if self._ready:
            await self._router.collector_ad.withdraw()

    def _start_timers(self, tasks: asyncio.TaskGroup) -> None:
        router, current = self._router, self._configuration
        for timer in (
            router.collector_ad.publish(),
            every(lambda: current.settings.collector_interval, router.collector_ad.publish),
            every(lambda: current.settings.token_interval, router.credentials.refresh_tokens),
            every(lambda: current.settings.throttle_interval, router.end_throttle_interval),
            every(lambda: current.settings.reload_interval, self._reloader.request),
        ):
            tasks.create_task(timer)

    async def _beat(self) -> None:
        """The watchdog is fed only while the loop turns and the dispatcher takes jobs."""
        while True:
            await asyncio.sleep(_HEARTBEAT)
            if self._ready:
                await self._router.dispatch.takes_a_turn()
            self._last_beat = time.monotonic()
            problems = "; ".join(self._problems())
            status = problems or f"following {len(self._router.places.held)} pairs"
            systemd.notify("WATCHDOG=1", f"STATUS={status}")

    def _problems(self) -> list[str]:
        return [*self._router.problems(), *self._state.problems()]

    def _about(self) -> Report:
        problems = [*self._problems(), self._reloader.problem, *self._configuration.table.problems]
        return {
            "version": self._version,
            "pid": os.getpid(),
            "ready": self._ready,
            "uptime_seconds": round(time.monotonic() - self._started),
            "problems": [str(problem) for problem in problems if problem],
        }

    def _health(self) -> tuple[bool, str]:
        if time.monotonic() - self._last_beat > _UNHEALTHY_AFTER:
            return False, "the event loop has stalled"
        return True, "\n".join(["ok", *self._problems()])

    def _readiness(self) -> tuple[bool, str]:
        if self._ready:
            return True, "ready"
        return False, "\n".join(["starting", *self._router.problems()])
