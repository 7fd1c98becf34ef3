"""The daemon's life: start, the tasks that run side by side, reload, and stop."""

import asyncio
import gc
import logging
import os
import signal
import time
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.metadata import version

from evrouter.config.load import activate_bindings, load_config
from evrouter.config.state_dir import history_size
from evrouter.control.protocol import Report
from evrouter.daemon import gauges, systemd
from evrouter.daemon.configuration import Configuration
from evrouter.daemon.control.state import LocalState, obey_pauses
from evrouter.daemon.reconcile.dry_run import DryRun
from evrouter.daemon.router import Observer, Router
from evrouter.errors import EvrouterError
from evrouter.processes.spawner import Spawner
from evrouter.telemetry import http
from evrouter.telemetry.loop_lag import watch_loop_lag

log = logging.getLogger(__name__)

_HEARTBEAT = 1
_UNHEALTHY_AFTER = 30
_FULL_COLLECTION_INTERVAL = 900


class Service:
    def __init__(
        self, configuration: Configuration, spawner: Spawner, local_name: str | None
    ) -> None:
        self._router, self._local_name = Router(configuration, spawner), local_name
        self._configuration = configuration
        self._ready = False
        self._started = self._last_beat = time.monotonic()
        self._reload_wanted = asyncio.Event()
        self._reload_refusal: str | None = None
        self._version = version("evrouter")
        self._state = LocalState(self._router, self._about)

    async def run(self) -> None:
        router, settings = self._router, self._configuration.settings
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._reload_wanted.set)
        gauges.export_configuration(router.metrics, self._configuration, router.places)
        for view in router.queues.views:
            gauges.export_view(router.metrics, view, router.event_feeds.get(view))
        router.metrics.reload_ok.set(1)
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
            await router.credentials.refresh_tokens()
            await _follow_queues(router, tasks, router.reconciler.look)
            self._start_timers(tasks)
            self._ready = True
            log.info("ready, with %d existing pairs", len(router.places.held))
            await self._reload_when_wanted()

    async def stop(self) -> None:
        """Call once `run` has been cancelled."""
        await self._router.reconciler.stop()
        self._state.stop()
        if self._ready:
            await self._router.collector_ad.withdraw()

    def _start_timers(self, tasks: asyncio.TaskGroup) -> None:
        router, current = self._router, self._configuration
        tasks.create_task(router.collector_ad.publish())
        timers: list[tuple[Callable[[], float], Callable[[], Awaitable[None] | None]]] = [
            (lambda: current.settings.collector_interval, router.collector_ad.publish),
            (lambda: current.settings.token_interval, router.credentials.refresh_tokens),
            (lambda: current.settings.throttle_interval, router.end_throttle_interval),
            (lambda: current.settings.reload_interval, self._reload_wanted.set),
            (lambda: _FULL_COLLECTION_INTERVAL, _collect_garbage),
        ]
        for interval, action in timers:
            tasks.create_task(_every(interval, action))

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

    async def _reload_when_wanted(self) -> None:
        router = self._router
        while True:
            await self._reload_wanted.wait()
            self._reload_wanted.clear()
            systemd.notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
            try:
                config = await asyncio.to_thread(load_config, self._local_name)
                history_bytes = history_size(config)
                self._configuration.replace_with(Configuration(config))
            except EvrouterError as error:
                self._reload_refusal = f"the last reload was refused: {error}"
                router.metrics.reload_ok.set(0)
                log.error("reload refused, and the last good configuration stays: %s", error)
            else:
                self._reload_refusal = None
                self._state.limit_history(history_bytes)
                activate_bindings(self._local_name, config)
                gauges.export_configuration(router.metrics, self._configuration, router.places)
                router.metrics.reload_ok.set(1)
                self._configuration.report_new_problems()
                await router.credentials.refresh_tokens()
                router.places.reconsider()
                router.dispatch.look_at_all()
                log.info("reloaded, with %d routes", len(self._configuration.table.routes))
            systemd.notify("READY=1")

    def _problems(self) -> list[str]:
        return [*self._router.problems(), *self._state.problems()]

    def _about(self) -> Report:
        problems = [*self._problems(), self._reload_refusal, *self._configuration.table.problems]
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


async def dry_run(configuration: Configuration, spawner: Spawner) -> None:
    observer = Observer(configuration, spawner, read_only=True)
    rehearsal = DryRun(configuration, observer.copies, observer.places, observer.decisions)
    configuration.report_new_problems()
    obey_pauses(observer)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(spawner.run())
        await _follow_queues(observer, tasks, rehearsal.look)
        log.info("dry run: following the queue; nothing will be changed")


async def _follow_queues(
    parts: Observer, tasks: asyncio.TaskGroup, look: Callable[..., None]
) -> None:
    settings = parts.configuration.settings
    if settings.source.event_log is None:
        log.warning("EVENT_LOG is not set, so the start and end of jobs are seen up to 5 s late")
    await parts.queues.load()
    await parts.dispatch.start(partial(look, may_choose=False))
    tasks.create_task(parts.dispatch.run(look))
    for view in parts.queues.views:
        tasks.create_task(view.follow_log())
        tasks.create_task(view.safety_net(settings.resync_interval, settings.polling_period))
    for feed in parts.event_feeds.values():
        tasks.create_task(feed.run())


def _collect_garbage() -> None:
    gc.collect()


async def _every(
    interval: Callable[[], float], action: Callable[[], Awaitable[None] | None]
) -> None:
    """An interval of zero is off, until a reload changes it."""
    last = time.monotonic()
    while True:
        seconds = interval()
        await asyncio.sleep(min(max(last + seconds - time.monotonic(), 0), 10) if seconds else 10)
        if seconds and time.monotonic() >= last + seconds:
            last = time.monotonic()
            if waiting := action():
                await waiting
