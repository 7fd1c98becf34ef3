"""The entry point of `evrouter run`: what must happen before the event loop, and after it."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal
from collections.abc import Coroutine

from evrouter.daemon import systemd
from evrouter.daemon.configuration import Configuration
from evrouter.daemon.lock import take_lock
from evrouter.daemon.service import Service, dry_run
from evrouter.errors import EvrouterError
from evrouter.processes.spawner import Spawner
from evrouter.schedd.worker_main import serve
from evrouter.telemetry.log_setup import logging_to_stderr

log = logging.getLogger(__name__)


def main(
    configuration: Configuration, local_name: str | None, *, dry: bool, verbose: bool, as_json: bool
) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if not dry:
        take_lock(configuration.settings.lock_file, configuration.settings.name)
    with (
        contextlib.closing(Spawner(serve)) as spawner,
        logging_to_stderr(verbose=verbose, as_json=as_json),
    ):
        # Each running hook takes a few descriptors. Hooks themselves keep the usual limit.
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        # Full collections stall the loop, most of all in a burst, so they are left to a timer.
        gc.set_threshold(2000, 3, 2**31 - 1)
        asyncio.run(_run(configuration, spawner, local_name, dry))


async def _run(
    configuration: Configuration, spawner: Spawner, local_name: str | None, dry: bool
) -> None:
    if dry:
        await _until_signalled(dry_run(configuration, spawner))
        return
    service = Service(configuration, spawner, local_name)
    await _until_signalled(service.run())
    systemd.notify("STOPPING=1")
    await service.stop()
    log.info("stopped; routed jobs go on running")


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
