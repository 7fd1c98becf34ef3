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
from evrouter.config.state_dir import signpost, state_link
from evrouter.config.values import SettingReader
from evrouter.daemon import systemd
from evrouter.daemon.collector_ad import CollectorAd
from evrouter.daemon.garbage import collect_garbage
from evrouter.daemon.gauges import Gauges, create_series
from evrouter.daemon.master import DaemonLog
from evrouter.daemon.reloader import Reloader
from evrouter.daemon.route_generator import RouteGenerator
from evrouter.engine.credentials import Credentials
from evrouter.engine.in_place import InPlaceEdits
from evrouter.engine.mailer import Mailer
from evrouter.engine.orphans import Orphans
from evrouter.engine.owners import Owners
from evrouter.engine.parts import Parts
from evrouter.engine.performer import Performer
from evrouter.engine.reconciler import Reconciler
from evrouter.engine.snapshots import Snapshots
from evrouter.engine.update_hooks import UpdateHooks
from evrouter.hooks.runner import HookRunner
from evrouter.queue.tail import on_replacement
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
_BETWEEN_LOG_CHECKS = 5


class Service:
    def __init__(
        self, configuration: Configuration, spawner: Spawner, daemon_log: DaemonLog | None
    ) -> None:
        """There is a `daemon_log` only under condor_master."""
        self._configuration, self._spawner, self._daemon_log = configuration, spawner, daemon_log
        self._version = version("evrouter")
        log.info("evrouter %s is starting as %s", self._version, configuration.settings.name)
        self._stored = Stored(configuration, read_only=False)
        parts = self._parts = Parts(configuration, spawner, self._stored, read_only=False)
        kept = self._stored.generated.output if self._stored.generated else None
        self._reloader = Reloader(configuration, kept, parts.workers, self._after_change)
        self._generator = RouteGenerator(configuration, self._reloader, self._stored, spawner)
        accounts = Accounts()
        self._hooks = HookRunner(spawner, parts.metrics)
        owners = Owners(parts, accounts, self._hooks)
        self._credentials = Credentials(parts, accounts, spawner)
        self._in_place = InPlaceEdits(parts)
        performer = Performer(parts, owners, self._credentials, self._in_place)
        mailer = Mailer(configuration, spawner)
        self._reconciler = Reconciler(parts, performer, UpdateHooks(parts, owners), mailer)
        self._orphans = Orphans(parts.pairs.orphans, parts.queues.destination)
        self._snapshots = Snapshots(parts, self._reconciler, self._orphans)
        self._collector_ad = CollectorAd(configuration, parts.workers)
        self._cleanup = contextlib.ExitStack()
        self._socket_problem: str | None = None
        self._ready = False
        self._started = self._last_beat = time.monotonic()

    async def run(self) -> None:
        parts, current = self._parts, self._configuration
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._reloader.wanted.set)
        create_series(parts.metrics, self._snapshots.of_router())
        gauges = Gauges(self._snapshots, current, self._reloader, self._generator)
        parts.metrics.registry.register(gauges)
        probes = {"/healthz": self._health, "/readyz": self._readiness}
        http.serve(current.settings.metrics_address, parts.metrics.registry, probes)
        await self._listen_for_commands()
        # Not later: systemd would time out while a schedd that is down is waited for.
        systemd.notify("READY=1", "STATUS=reading the job queue")
        async with asyncio.TaskGroup() as tasks:
            for task in (
                self._spawner.run(),
                self._beat(),
                self._keep_up_with_htcondor(),
                watch_loop_lag(parts.metrics, parts.work.is_busy),
                collect_garbage(parts.work.is_busy),
            ):
                tasks.create_task(task)
            await self._credentials.refresh_tokens()
            await self._generator.start()
            await parts.start(tasks, self._reconciler.adopt, self._reconciler.look)
            for task in (
                self._orphans.run(),
                self._stored.keep_links(parts.pairs.links, parts.pairs.links_changed),
                self._reloader.run(),
                self._generator.run(),
                self._collector_ad.keep_published(),
                every(lambda: current.settings.token_interval, self._credentials.refresh_tokens),
                every(
                    lambda: current.settings.throttle_interval, parts.capacity.end_throttle_interval
                ),
                every(lambda: current.settings.reload_interval, self._reloader.wanted.set),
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
        for route, pause in stored.paused.by_name.items():
            log.info("route %s stays %s", route, pause)
        if stored.paused.of_all:
            log.info("all routes stay %s", stored.paused.of_all)
        if not (stored.folder and stored.history):
            return log.error("%s; routing goes on", stored.problems()[0])
        self._cleanup.callback(stored.history.close)
        answers = Answers(
            self._parts, self._snapshots, self._in_place, self._about, self._reloader.changed_files
        )
        server = Server(answers, admin_uids(config))
        self._cleanup.callback(server.close)
        try:
            await server.listen(stored.folder.file(SOCKET))
            await server.put_up_signpost(signpost(config.local_name), stored.folder.path.absolute())
            state_link(config).unlink(missing_ok=True)
            state_link(config).symlink_to(stored.folder.path.absolute())
        except OSError as error:
            self._socket_problem = f"commands may get no answer: {error}"
            log.error("%s; routing goes on", self._socket_problem)

    async def _keep_up_with_htcondor(self) -> None:
        """Each of its daemons writes its address file anew as it starts, and at each reconfig."""
        config, settings = self._configuration.table.config, self._configuration.settings
        collector = SettingReader(config).path("COLLECTOR_ADDRESS_FILE")
        await asyncio.gather(
            on_replacement(collector, self._collector_ad.outdated.set),
            # The master sends its own children a SIGHUP.
            every(lambda: _BETWEEN_LOG_CHECKS, self._daemon_log.rotate_if_due)
            if self._daemon_log
            else on_replacement(settings.source.address_file, self._reloader.wanted.set),
        )

    async def _after_change(self) -> None:
        parts = self._parts
        self._spawner.reconfigure(self._configuration.table.config)
        parts.evaluations.reconfigure()
        self._hooks.persistent.end_all()
        parts.capacity.forget_matches()
        create_series(parts.metrics, self._snapshots.of_router())
        self._generator.reconsider()
        self._collector_ad.outdated.set()
        await self._credentials.refresh_tokens()
        parts.look_at_all()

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
        parts = (
            self._parts.queues,
            self._stored,
            self._reloader,
            self._generator,
            self._credentials,
        )
        found = [*(text for part in parts for text in part.problems()), self._socket_problem]
        if (seconds := self._parts.work.backlog_seconds) > _BACKLOG_AFTER:
            found.append(f"there has been a backlog of jobs to look at for {seconds:.0f} s")
        return list(filter(None, found))

    def _about(self) -> Report:
        return {
            "version": self._version,
            "pid": os.getpid(),
            "ready": self._ready,
            "uptime_seconds": round(time.monotonic() - self._started),
            "problems": self._problems(),
        }

    def _health(self) -> tuple[bool, str]:
        if time.monotonic() - self._last_beat > _UNHEALTHY_AFTER:
            return False, "the event loop has stalled"
        return True, "\n".join(["ok", *self._problems()])

    def _readiness(self) -> tuple[bool, str]:
        if self._ready:
            return True, "ready"
        return False, "\n".join(["starting", *self._parts.queues.problems()])
