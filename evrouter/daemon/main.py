"""The entry point of `evrouter run`: what must happen before the event loop, and after it."""

import asyncio
import contextlib
import logging
import resource
import signal
from collections.abc import Coroutine

from evrouter.config.table import ConfigTable
from evrouter.daemon import preflight, systemd
from evrouter.daemon.lock import take_lock
from evrouter.daemon.master import DaemonLog
from evrouter.daemon.service import Service
from evrouter.engine.dry_run import DryRun
from evrouter.engine.parts import Parts
from evrouter.errors import EvrouterError
from evrouter.routes.configuration import Configuration
from evrouter.schedd.worker.qmgmt import serve_as_daemon
from evrouter.state.stored import Stored, with_kept_routes
from evrouter.telemetry.log_setup import logging_to_stderr
from evrouter.workers.spawner import Spawner

log = logging.getLogger(__name__)


def main(
    config: ConfigTable, daemon_log: DaemonLog | None, *, dry: bool, verbose: bool, as_json: bool
) -> None:
    configuration = preflight.configure(config)
    if not dry:
        take_lock(configuration.settings.lock_file, configuration.settings.name)
    with (
        contextlib.closing(Spawner(serve_as_daemon)) as spawner,
        logging_to_stderr(verbose=verbose, as_json=as_json),
    ):
        # Each running hook takes a few descriptors. Hooks themselves keep the usual limit.
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        run = (
            _until_signalled(_dry_run(configuration, spawner))
            if dry
            else _run(configuration, spawner, daemon_log)
        )
        asyncio.run(run)


async def _run(
    configuration: Configuration, spawner: Spawner, daemon_log: DaemonLog | None
) -> None:
    service = Service(configuration, spawner, daemon_log)
    await _until_signalled(service.run())
    systemd.notify("STOPPING=1")
    await service.stop()
    log.info("stopped; routed jobs go on running")


async def _dry_run(configuration: Configuration, spawner: Spawner) -> None:
    configuration.replace_with(Configuration(with_kept_routes(configuration.table.config)))
    parts = Parts(configuration, spawner, Stored(configuration, read_only=True), read_only=True)
    dry_run = DryRun(parts)
    preflight.warn(configuration, preflight.errors(configuration), set())
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(spawner.run())
        await parts.start(tasks, dry_run.adopt, dry_run.look)
        log.info("dry run: following the queue; nothing will be changed")
        while await parts.pairs.orphans.get():
            pass  # they are left alone


async def _until_signalled(work: Coroutine[None, None, None]) -> None:
    task = asyncio.create_task(work)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    try:
        with contextlib.suppress(asyncio.CancelledError):
            await task
    except ExceptionGroup as group:
        if isinstance(group.exceptions[0], EvrouterError):
            raise group.exceptions[0] from None
        raise
