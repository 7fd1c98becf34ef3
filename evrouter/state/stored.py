"""All that the daemon keeps in its state folder. Only edits in place depend on it."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from evrouter.classad.job import JobId
from evrouter.concurrency import Batcher
from evrouter.config.routes_command import SETTING as ROUTES_COMMAND
from evrouter.config.routes_command import with_generated_routes
from evrouter.config.state_dir import KEPT_IN, found_state_dir, state_link
from evrouter.config.table import ConfigTable
from evrouter.routes.configuration import Configuration
from evrouter.routes.pauses import Pause, Pauses
from evrouter.state import edit_journal, hook_inputs
from evrouter.state.edit_journal import EditJournal
from evrouter.state.folder import StateFile, StateFolder, StateFolderError, Versioned
from evrouter.state.history import FILE_NAME, History
from evrouter.state.hook_inputs import HookInputs
from evrouter.workers.accounts import admin_uids

# The list of copies is written whole, so it waits a little, and takes a small share of the time.
_GATHER, _SHORTEST_REST, _SHARE = 0.2, 2, 0.01


class Link(msgspec.Struct, array_like=True, gc=False):
    """The ads say the same, but users can edit those while the router is stopped."""

    copy: JobId
    submitted: int | None  # the copy's QDate, which tells it from a later job with the same id
    original: JobId
    route: str


class _Pauses(Versioned):
    paused: dict[str, Pause]
    all: Pause | None = None
    resumed: set[str] = msgspec.field(default_factory=set)


class _Copies(Versioned):
    router: str
    links: list[Link]


class Generated(Versioned):
    """What EVROUTER_ROUTES_COMMAND printed when it last succeeded."""

    time: float
    output: str


class _Files(NamedTuple):
    pauses: StateFile[_Pauses]
    copies: StateFile[_Copies]
    generated: StateFile[Generated]


def with_kept_routes(config: ConfigTable) -> ConfigTable:
    """For commands: add the generated routes that the daemon has. Raises ConfigError."""
    if not config.get(ROUTES_COMMAND):
        return config
    try:
        folder = StateFolder(found_state_dir(config), admin_uids(config), create=False)
    except StateFolderError:
        return config
    kept = _generated_file(folder).load("generated routes are left out")
    return with_generated_routes(config, kept.output if kept else None)


def _generated_file(folder: StateFolder) -> StateFile[Generated]:
    return StateFile(folder, "generated-routes.json", Generated, 1, 0o644)


def _used_so_far(own: StateFolder, config: ConfigTable) -> StateFolder:
    """The default folder depends on what starts the daemon, and pauses must not."""
    last = state_link(config)
    with contextlib.suppress(OSError):
        if own.file(KEPT_IN).is_symlink() and not own.file(KEPT_IN).exists():
            own.file(KEPT_IN).unlink()  # that folder was deleted, and a later one is another
        is_new = not config.get("EVROUTER_STATE_DIR") and not os.listdir(own.file(""))
        if is_new and last.lstat().st_uid == os.geteuid() and os.listdir(last):
            own.file(KEPT_IN).symlink_to(last.resolve())  # a reboot may clear the lock's folder
    if not os.path.exists(own.file(KEPT_IN)):
        return own
    return StateFolder(own.path / KEPT_IN, admin_uids(config), create=False)


class Stored:
    def __init__(self, configuration: Configuration, *, read_only: bool) -> None:
        """With `read_only`, nothing is created, locked or written, and there is no history."""
        self._router = configuration.settings.name
        self.paused = Pauses()
        # Gives why that failed, if it did.
        self.save_pauses: Batcher[None, str | None] = Batcher(self._save_pauses)
        self.links: list[Link] = []  # as an earlier process left them
        self.folder: StateFolder | None = None
        self.history: History | None = None
        self._problem: str | None = None
        self._files: _Files | None = None
        self.generated: Generated | None = None
        try:
            self._open(configuration, read_only)
        except StateFolderError as error:
            self._problem = f"{error}, so there is no history and no command gets an answer"
        self.hook_inputs = HookInputs(self.folder and self.folder.file(hook_inputs.FILE_NAME))
        self.edits = EditJournal(self.folder and self.folder.file(edit_journal.FILE_NAME))

    def problems(self) -> list[str]:
        parts: list[Any] = [*(self._files or ()), self.history, self.hook_inputs, self.edits]
        return list(filter(None, [self._problem, *(part.problem for part in parts if part)]))

    async def _save_pauses(self, callers: list[None]) -> list[str | None]:
        content = _Pauses(1, self.paused.by_name, self.paused.of_all, self.paused.resumed)
        problem = await self._files.pauses.save(content) if self._files else self._problem
        return [problem] * len(callers)

    async def save_links(self, links: list[Link]) -> str | None:
        return (
            await self._files.copies.save(_Copies(1, self._router, links)) if self._files else None
        )

    async def save_generated(self, output: str, when: float) -> None:
        if self._files:
            await self._files.generated.save(Generated(1, when, output))

    async def forget_generated(self) -> None:
        if self._files:
            await self._files.generated.delete()

    async def keep_links(self, links: Callable[[], list[Link]], outdated: asyncio.Event) -> None:
        """Call once all pairs are adopted. Until then, the file knows more than the router."""
        while True:
            await outdated.wait()
            await asyncio.sleep(_GATHER)
            outdated.clear()
            started = time.monotonic()
            if await self.save_links(links()):
                outdated.set()
            await asyncio.sleep(max((time.monotonic() - started) / _SHARE, _SHORTEST_REST))

    def _open(self, configuration: Configuration, read_only: bool) -> None:
        config = configuration.table.config
        path = found_state_dir(config) if read_only else configuration.settings.state_dir
        if read_only and not os.path.lexists(path):
            return
        folder = StateFolder(path, admin_uids(config), create=not read_only)
        if not read_only:
            folder = _used_so_far(folder, config)
        pauses = StateFile(folder, "pauses.json", _Pauses, 1, 0o644)
        copies = StateFile(folder, "copies.json", _Copies, 1, 0o600)
        if content := pauses.load("all routes were paused at the start"):
            by_name = {route.lower(): pause for route, pause in content.paused.items()}
            self.paused = Pauses(by_name, content.all, content.resumed)
        elif pauses.problem:  # a lost pause may have been holding back a route that does harm
            self.paused.of_all = Pause("an unreadable pauses.json", int(time.time()))
        if not read_only:
            folder.lock()
            self.folder = folder
            self.history = History(
                folder.file(FILE_NAME), lambda: configuration.settings.history_bytes
            )
        self._files = _Files(pauses, copies, _generated_file(folder))
        self.generated = self._files.generated.load("generated routes wait for their program")
        if (known := copies.load("pairs were adopted by their ads alone")) and (
            known.router == self._router
        ):
            self.links = known.links
