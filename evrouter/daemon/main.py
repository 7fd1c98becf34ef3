"""The entry point of `evrouter run`: what must happen before the event loop, and after it."""

import asyncio
import contextlib
import logging
import resource
import signal
from collections.abc import Coroutine

from evrouter.daemon import systemd
from evrouter.daemon.configuration import Configuration
from evrouter.daemon.control.state import obey_pauses
from evrouter.daemon.lock import take_lock
from evrouter.daemon.reconcile.dry_run import DryRun
from evrouter.daemon.router import Observer
from evrouter.daemon.service import Service
from evrouter.errors import EvrouterError
from evrouter.processes.spawner import Spawner
from evrouter.schedd.worker.main import serve
from evrouter.schedd.worker.qmgmt import self_test
from evrouter.telemetry.log_setup import logging_to_stderr

log = logging.getLogger(__name__)


def main(
    configuration: Configuration, local_name: str | None, *, dry: bool, verbose: bool, as_json: bool
) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    self_test()
    if not dry:
        take_lock(configuration.settings.lock_file, configuration.settings.name)
    with (
        contextlib.closing(Spawner(serve)) as spawner,
        logging_to_stderr(verbose=verbose, as_json=as_json),
    ):
        # Each running hook takes a few descriptors. Hooks themselves keep the usual limit.
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        asyncio.run(_run(configuration, spawner, local_name, dry))


async def _run(
    configuration: Configuration, spawner: Spawner, local_name: str | None, dry: bool
) -> None:
    if dry:
        await _until_signalled(_dry_run(configuration, spawner))
        return
    service = Service(configuration, spawner, local_name)
    await _until_signalled(service.run())
    systemd.notify("STOPPING=1")
    await service.stop()
    log.info("stopped; routed jobs go on running")


async def _dry_run(configuration: Configuration, spawner: Spawner) -> None:
    observer = Observer(configuration, spawner, read_only=True)
    rehearsal = DryRun(configuration, observer.copies, observer.places, observer.decisions)
    configuration.report_new_problems()
    obey_pauses(observer)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(spawner.run())
        await observer.follow_queues(tasks, rehearsal.adopt, rehearsal.look)
        log.info("dry run: following the queue; nothing will be changed")


async def _until_signalled(work: Coroutine[None, None, None]) -> None:
    task = asyncio.create_task(work)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    try:
        with contextlib.suppress(asyncio.CancelledError):
            await task
    except ExceptionGroup as group:
        if isinstance(group.exceptions[0], EvrouterError):
            raise group.exceptions[0] from None
        raise
