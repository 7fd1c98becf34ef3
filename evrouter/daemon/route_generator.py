"""Run `EVROUTER_ROUTES_COMMAND` on a timer. Whatever goes wrong, the last good routes stay."""

import asyncio
import contextlib
import logging
import os
import time

from evrouter.config.routes_command import SETTING, RoutesCommand
from evrouter.daemon.reloader import Reloader
from evrouter.errors import EvrouterError
from evrouter.routes.configuration import Configuration
from evrouter.state.stored import Stored
from evrouter.workers.accounts import Accounts, condor_account
from evrouter.workers.program import run_program
from evrouter.workers.spawner import Spawner

log = logging.getLogger(__name__)


class RouteGenerator:
    def __init__(
        self, configuration: Configuration, reloader: Reloader, stored: Stored, spawner: Spawner
    ) -> None:
        self._configuration, self._reloader = configuration, reloader
        self._stored, self._spawner = stored, spawner
        self._last_success = stored.generated.time if stored.generated else time.time()
        self._failure: str | None = None
        self._due = 0.0
        self._settings_changed = asyncio.Event()
        self._ran: RoutesCommand | None = None

    @property
    def age(self) -> float | None:
        """The seconds since the program last succeeded, or None if there is none."""
        command = self._configuration.settings.routes_command
        return max(time.time() - self._last_success, 0) if command else None

    def problems(self) -> list[str]:
        if self._failure is None or (age := self.age) is None:
            return []
        kept = (
            f"its routes of {age:.0f} s ago stay" if self._reloader.generated else "no routes yet"
        )
        return [f"{SETTING} failed ({kept}): {self._failure}"]

    def reconsider(self) -> None:
        """Call after a reload."""
        self._settings_changed.set()

    async def start(self) -> None:
        """With no routes kept from before, jobs that are meant for them must not go elsewhere."""
        if self._reloader.generated is None:
            await self._run_if_due()

    async def run(self) -> None:
        while True:
            self._settings_changed.clear()
            await self._run_if_due()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._due - time.monotonic() if self._ran else None):
                    await self._settings_changed.wait()

    async def _run_if_due(self) -> None:
        command, before = self._configuration.settings.routes_command, self._ran
        self._ran = command
        if command is None:
            self._failure = None
            await self._stored.forget_generated()
            return
        if command == before and time.monotonic() < self._due:
            return
        if before is None and self._reloader.generated is None:
            self._last_success = time.time()  # there are no routes to be stale yet
        try:
            output = await self._output_of(command)
            await self._reloader.use_generated(output)
            self._last_success, self._failure = time.time(), None
            await self._stored.save_generated(output, self._last_success)
        except EvrouterError as error:
            if str(error) != self._failure:
                log.error("%s failed, and the last good routes stay: %s", SETTING, error)
            self._failure = str(error)
        self._due = time.monotonic() + command.interval

    async def _output_of(self, command: RoutesCommand) -> str:
        condor = condor_account(self._configuration.table.config.get("CONDOR_IDS"))
        account = await Accounts().named(command.user) if command.user else condor
        environment = {
            k: v for k, v in os.environ.items() if k in ("PATH", "LANG", "CONDOR_CONFIG")
        }
        end = await run_program(
            self._spawner, account, command.argv, environment, b"", command.timeout, vet=True
        )
        if end.fault:
            raise EvrouterError(f"it {end}")
        if end.last_error_line:
            raise EvrouterError(f"it wrote to standard error: {end.last_error_line}")
        try:
            return end.stdout.decode()
        except UnicodeDecodeError as error:
            raise EvrouterError(f"its output is not UTF-8: {error}") from None
