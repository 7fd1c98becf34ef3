"""Start and stop all that lives in the state folder. Routing goes on without any of it."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evrouter.config.state_dir import state_link
from evrouter.control.protocol import SOCKET, Report
from evrouter.control.state_file import StateFile
from evrouter.control.state_folder import StateFolder, StateFolderError
from evrouter.daemon.control.answers import Answers
from evrouter.daemon.control.callers import admin_uids
from evrouter.daemon.control.pauses import Pauses
from evrouter.daemon.control.server import Server
from evrouter.daemon.control.timelines import Timelines
from evrouter.daemon.router import Observer, Router
from evrouter.daemon.tracking.ledger import Ledger
from evrouter.telemetry.history import FILE_NAME, History

log = logging.getLogger(__name__)

_PATIENCE_AT_STOP = 5


class LocalState:
    def __init__(self, router: Router, about: Callable[[], Report]) -> None:
        self._router, self._about = router, about
        self._problem: str | None = None
        self._files: list[StateFile[Any] | History] = []
        self._ledger: Ledger | None = None
        self._ledger_is_whole = False
        self._cleanup = contextlib.ExitStack()

    async def start(self) -> None:
        """Call before any job is routed, so that no paused route takes one."""
        router, current = self._router, self._router.configuration
        path, config = current.settings.state_dir, current.table.config
        admins = admin_uids(config)
        try:
            folder = StateFolder(path, admins, create=True)
            pauses = Pauses(folder, router.places.limits)
            folder.lock()
        except StateFolderError as error:
            return self._report(f"{error}, so there is no history and no command gets an answer")
        for route, pause in pauses.by_route.items():
            log.info("route %s stays paused, by %s", route, pause.by)
        history = History(folder.file(FILE_NAME), lambda: current.settings.history_bytes)
        self._cleanup.callback(history.close)
        self._ledger = Ledger(folder, current.settings.name, router.copies)
        self._files = [pauses.file, self._ledger.file, history]
        timelines = Timelines(router, history)
        router.decisions.listeners.append(timelines.note)
        server = Server(Answers(router, pauses, timelines, self._about), admins)
        try:
            await server.listen(folder.file(SOCKET))
        except OSError as error:
            return self._report(f"cannot listen on {path / SOCKET}: {error.strerror}")
        self._cleanup.callback(_remove, folder.file(SOCKET))
        self._cleanup.callback(server.close)
        return _link(state_link(config), path.absolute())

    async def keep_ledger(self) -> None:
        """Call once all pairs are adopted. Until then, the file knows more than the router."""
        if self._ledger:
            self._ledger_is_whole = True
            await self._ledger.run()

    async def stop(self) -> None:
        if self._ledger and self._ledger_is_whole:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._ledger.save(), _PATIENCE_AT_STOP)
        self._cleanup.close()

    def problems(self) -> list[str]:
        found = (self._problem, *(file.problem for file in self._files))
        return [problem for problem in found if problem]

    def _report(self, problem: str) -> None:
        self._problem = problem
        log.error("%s; routing goes on", problem)


def obey_pauses(observer: Observer) -> None:
    """For a dry run, which reads the state folder and never writes to it."""
    configuration = observer.configuration
    admins = admin_uids(configuration.table.config)
    with contextlib.suppress(StateFolderError):
        folder = StateFolder(configuration.settings.state_dir, admins, create=False)
        Pauses(folder, observer.places.limits)


def _link(link: Path, folder: Path) -> None:
    try:
        if link.is_symlink():
            link.unlink()
        os.symlink(folder, link)
    except OSError as error:
        log.warning("cannot link %s to the state folder: %s", link, error.strerror)


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
