"""The running daemon: its parts wired together, its tasks, its reloads, its health and its stop."""

import asyncio
import contextlib
import logging
import os
import signal
import time
from importlib.metadata import version

from evrouter.admin.answers import Answers
from evrouter.admin.protocol import SOCKET, Report
from evrouter.admin.server import Server
from evrouter.concurrency import every
from evrouter.config.load import activate_bindings, load_config
from evrouter.config.state_dir import state_link
from evrouter.daemon import preflight, systemd
from evrouter.daemon.collector_ad import CollectorAd
from evrouter.daemon.garbage import collect_garbage
from evrouter.daemon.gauges import Gauges, create_series
from evrouter.engine.credentials import Credentials
from evrouter.engine.mailer import Mailer
from evrouter.engine.orphans import Orphans
from evrouter.engine.owners import Owners
from evrouter.engine.parts import Parts
from evrouter.engine.performer import Performer
from evrouter.engine.reconciler import Reconciler
from evrouter.engine.snapshots import Snapshots
from evrouter.engine.update_hooks import UpdateHooks
from evrouter.errors import EvrouterError
from evrouter.hooks.runner import HookRunner
from evrouter.routes.configuration import Configuration
from evrouter.state.stored import Stored
from evrouter.telemetry import http
from evrouter.telemetry.metrics import watch_loop_lag
from evrouter.workers.accounts import Accounts, admin_uids
from evrouter.workers.spawner import Spawner

log = logging.getLogger(__name__)

_HEARTBEAT, _HEARTBEAT_AT_START = 10, 1
_UNHEALTHY_AFTER = 30
_BACKLOG_AFTER = 60
_PATIENCE_AT_STOP = 5


class Service:
    def __init__(self, configuration: Configuration, spawner: Spawner) -> None:
        self._configuration, self._spawner = configuration, spawner
        self._stored = Stored(configuration, read_only=False)
        parts = self._parts = Parts(configuration, spawner, self._stored, read_only=False)
        accounts = Accounts()
        self._hooks = HookRunner(spawner, parts.metrics)
        owners = Owners(parts, accounts, self._hooks)
        self._credentials = Credentials(parts, accounts, spawner)
        performer = Performer(parts, owners, self._credentials)
        mailer = Mailer(configuration, spawner)
        self._reconciler = Reconciler(parts, performer, UpdateHooks(parts, owners), mailer)
        self._orphans = Orphans(parts.pairs.orphans, parts.queues.destination)
        self._snapshots = Snapshots(parts, self._reconciler, self._orphans)
        self._collector_ad = CollectorAd(configuration, parts.workers)
        self._cleanup = contextlib.ExitStack()
        self._reload_wanted = asyncio.Event()
        self._reload_problem: str | None = None
        self._socket_problem: str | None = None
        self._warned: set[str] = set()
        self._ready = False
        self._started = self._last_beat = time.monotonic()
        self._version = version("evrouter")

    async def run(self) -> None:
        parts, current = self._parts, self._configuration
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._reload_wanted.set)
        create_series(parts.metrics, self._snapshots.of_router())
        gauges = Gauges(self._snapshots, current, lambda: self._reload_problem is None)
        parts.metrics.registry.register(gauges)
        probes = {"/healthz": self._health, "/readyz": self._readiness}
        http.serve(current.settings.metrics_address, parts.metrics.registry, probes)
        log.info("evrouter %s is starting as %s", self._version, current.settings.name)
        self._warned = preflight.warn(current, self._warned)
        await self._listen_for_commands()
        # Not later: systemd would time out while a schedd that is down is waited for.
        systemd.notify("READY=1", "STATUS=reading the job queue")
        async with asyncio.TaskGroup() as tasks:
            for task in (
                self._spawner.run(),
                self._beat(),
                watch_loop_lag(parts.metrics, parts.work.is_busy),
                collect_garbage(parts.work.is_busy),
            ):
                tasks.create_task(task)
            await self._credentials.refresh_tokens()
            await parts.start(tasks, self._reconciler.adopt, self._reconciler.look)
            for task in (
                self._orphans.run(),
                self._stored.keep_links(parts.pairs.links, parts.pairs.links_changed),
                self._reload_when_asked(),
                self._collector_ad.publish(),
                every(lambda: current.settings.collector_interval, self._collector_ad.publish),
                every(lambda: current.settings.token_interval, self._credentials.refresh_tokens),
                every(
                    lambda: current.settings.throttle_interval, parts.capacity.end_throttle_interval
                ),
                every(lambda: current.settings.reload_interval, self._reload_wanted.set),
            ):
                tasks.create_task(task)
            self._ready = True
            log.info("ready, with %d existing pairs", len(parts.capacity.routed))

    async def stop(self) -> None:
        """Call once `run` has been cancelled."""
        await self._reconciler.stop()
        if self._ready:
            with contextlib.suppress(TimeoutError):
                saved = self._stored.save_links(self._parts.pairs.links())
                await asyncio.wait_for(saved, _PATIENCE_AT_STOP)
        self._cleanup.close()
        if self._ready:
            await self._collector_ad.withdraw()

    async def _listen_for_commands(self) -> None:
        stored, config = self._stored, self._configuration.table.config
        for route, pause in stored.paused.items():
            log.info("route %s stays paused, by %s", route, pause.by)
        if not (stored.folder and stored.history):
            return log.error("%s; routing goes on", stored.problems()[0])
        self._cleanup.callback(stored.history.close)
        server = Server(
            Answers(self._parts, self._snapshots, stored, self._about), admin_uids(config)
        )
        self._cleanup.callback(server.close)
        try:
            await server.listen(stored.folder.file(SOCKET))
            state_link(config).unlink(missing_ok=True)
            state_link(config).symlink_to(stored.folder.path.absolute())
        except OSError as error:
            self._socket_problem = f"commands may get no answer: {error}"
            log.error("%s; routing goes on", self._socket_problem)

    async def _reload_when_asked(self) -> None:
        while True:
            await self._reload_wanted.wait()
            self._reload_wanted.clear()
            systemd.notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
            try:
                await self._reload()
            except EvrouterError as error:
                self._reload_problem = f"the last reload was refused: {error}"
                log.error("reload refused, and the last good configuration stays: %s", error)
            systemd.notify("READY=1")

    async def _reload(self) -> None:
        parts, current = self._parts, self._configuration
        config = await asyncio.to_thread(load_config, current.table.config.local_name)
        new = Configuration(config)
        current.check_successor(new)
        activate_bindings(config=config)
        self._spawner.reconfigure()
        for what in current.replace_with(new):
            log.warning("the change to %s takes effect at the next restart", what)
        parts.evaluations.reconfigure()
        self._hooks.persistent.end_all()
        parts.capacity.forget_matches()
        self._reload_problem = None
        create_series(parts.metrics, self._snapshots.of_router())
        self._warned = preflight.warn(current, self._warned)
        await self._credentials.refresh_tokens()
        parts.look_at_all()
        log.info("reloaded, with %d routes", len(current.table.routes))

    async def _beat(self) -> None:
        """The watchdog is fed only while the loop turns and jobs are taken from the work queue."""
        while True:
            await asyncio.sleep(
                min(
                    _HEARTBEAT if self._ready else _HEARTBEAT_AT_START,
                    systemd.watchdog_seconds() / 4,
                )
            )
            if self._ready:
                await self._parts.work.is_running()
            self._last_beat = time.monotonic()
            status = (
                "; ".join(self._problems()) or f"following {len(self._parts.capacity.routed)} pairs"
            )
            systemd.notify("WATCHDOG=1", f"STATUS={status}")

    def _problems(self) -> list[str]:
        found = [*self._parts.queues.problems(), *self._stored.problems(), self._socket_problem]
        if (seconds := self._parts.work.backlog_seconds) > _BACKLOG_AFTER:
            found.append(f"there has been a backlog of jobs to look at for {seconds:.0f} s")
        return list(filter(None, found))

    def _about(self) -> Report:
        problems = [*self._problems(), self._reload_problem, *self._configuration.table.problems]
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
        return False, "\n".join(["starting", *self._parts.queues.problems()])
