"""Put a new configuration in force, from the files or from the program that prints routes."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from evrouter.concurrency import Batcher, in_own_thread
from evrouter.config.changed_files import Digests, changed_files, loaded_digests
from evrouter.config.findings import Finding
from evrouter.config.load import activate_bindings, load_config
from evrouter.config.routes_command import with_generated_routes
from evrouter.config.table import ConfigTable
from evrouter.daemon import preflight, systemd
from evrouter.errors import ConfigError, EvrouterError
from evrouter.routes.configuration import Configuration
from evrouter.workers.pool import Call, Workers

log = logging.getLogger(__name__)

_ERRORS_NAMED = 3


class Reloader:
    """A configuration that brings a new error is refused whole, and the last good one stays."""

    def __init__(
        self,
        current: Configuration,
        generated: str | None,
        workers: Workers,
        applied: Callable[[], Awaitable[None]],
    ) -> None:
        """`current` is of the files alone. `applied` is called after each change to it."""
        self._current, self._workers, self._applied = current, workers, applied
        self._changing = asyncio.Lock()
        self._files = current.table.config
        self._digests = loaded_digests(self._files)
        self._comparisons: Batcher[None, list[str]] = Batcher(self._compare, rest=4)
        self.generated: str | None = None
        self.wanted = asyncio.Event()
        self.refusal: str | None = None
        self.loaded_at = time.time()
        self._warned: set[str] = set()
        try:
            if (config := with_generated_routes(self._files, generated)) is not self._files:
                current.replace_with(Configuration(config))
                self.generated = generated
        except ConfigError as error:
            log.error("the generated routes that were kept cannot be used: %s", error)
        self._note_errors(preflight.errors(current))

    @property
    def error_count(self) -> int:
        return len(self._errors)

    def problems(self) -> list[str]:
        refusal = [f"the last reload was refused: {self.refusal}"] if self.refusal else []
        return [*refusal, *map(str, self._current.table.problems), *map(str, self._errors)]

    async def changed_files(self) -> list[str]:
        return await self._comparisons(None)

    async def _compare(self, callers: list[None]) -> list[list[str]]:
        changed = await in_own_thread(partial(changed_files, self._files, self._digests))
        return [changed] * len(callers)

    async def run(self) -> None:
        if await self.changed_files():  # a reconfig early in the start goes unnoticed
            self.wanted.set()
        while True:
            await self.wanted.wait()
            self.wanted.clear()
            systemd.notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
            try:
                await self._reload()
            except EvrouterError as error:
                self.refusal = str(error)
                log.error("reload refused, and the last good configuration stays: %s", error)
            systemd.notify("READY=1")

    async def use_generated(self, output: str) -> None:
        """Raises EvrouterError."""
        if output != self.generated:
            async with self._changing:
                if self._current.settings.routes_command is None:
                    return  # a reload has unset the program while it ran
                await self._switch_to(Configuration(with_generated_routes(self._files, output)))
                self.generated = output
                await self._applied()
            log.info("the generated routes have changed; there are %d routes", self._route_count)

    @property
    def _route_count(self) -> int:
        return len(self._current.table.routes)

    async def _reload(self) -> None:
        files = await in_own_thread(partial(load_config, self._files.local_name))
        on_disk = await in_own_thread(partial(loaded_digests, files))
        async with self._changing:
            await self._use_files(files, on_disk)
        log.info("reloaded, with %d routes", self._route_count)

    async def _use_files(self, files: ConfigTable, on_disk: Digests) -> None:
        new = Configuration(with_generated_routes(files, self.generated))
        doubts = [each for each in files.sources.doubts if each not in self._files.sources.doubts]
        if doubts and (lost := next(self._lost_in(new), None)):
            raise ConfigError(f"{lost} would be lost, and the included command {doubts[0]}")
        await self._switch_to(new)
        self._files, self._digests, self.refusal = files, on_disk, None
        if new.settings.routes_command is None:
            self.generated = None  # or they would come back with the next program
        await self._applied()

    def _lost_in(self, new: Configuration) -> Iterator[str]:
        """Routes, and the values that the router has from an included command."""
        old, config = self._current.table, new.table.config
        yield from (f"route {each.name}" for each in old.routes if not new.table.route(each.name))
        ours = (name for name in old.config.names() if re.search("(?i)ROUTER|_HOOK_", name))
        for name in old.config.with_their_macros(ours):
            is_gone = old.config.is_from_command(name) and not config.is_from_command(name)
            if is_gone and old.config.raw(name) != config.raw(name):
                yield f"the value of {name}"

    async def _switch_to(self, new: Configuration) -> None:
        # In a worker, as thousands of routes take seconds to check.
        check = partial(preflight.errors_and_new, self._current.table.config, new.table.config)
        found, fresh = await self._workers.call(Call.EVALUATE, check, list[list[Finding]], "check")
        self._workers.retire("check")
        if fresh:
            raise ConfigError("; ".join(map(str, fresh[:_ERRORS_NAMED])))
        activate_bindings(new.table.config)
        for what in self._current.replace_with(new):
            log.warning("the change to %s takes effect at the next restart", what)
        self.loaded_at = time.time()
        self._note_errors(found)

    def _note_errors(self, found: list[Finding]) -> None:
        self._errors = preflight.beyond_broken_routes(self._current, found)
        self._warned = preflight.warn(self._current, found, self._warned)
