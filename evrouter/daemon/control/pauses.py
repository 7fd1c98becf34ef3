"""The paused routes, which outlast a restart."""

import asyncio
import logging
import time

import msgspec

from evrouter.control.state_folder import StateFolder
from evrouter.routes.limits import Limits

log = logging.getLogger(__name__)

FILE_NAME = "pauses.json"
FORMAT_VERSION = 1


class Pause(msgspec.Struct):
    by: str
    since: int


class _Header(msgspec.Struct):
    version: int


class _Content(_Header):
    paused: dict[str, Pause]


class Pauses:
    def __init__(self, folder: StateFolder, limits: Limits) -> None:
        self._folder, self._limits = folder, limits
        self._saving = asyncio.Lock()
        self._is_newer = False
        self.problem: str | None = None
        self.by_route = self._load()  # by lower-case name
        limits.paused.update(self.by_route)

    def pause(self, route: str, by: str) -> None:
        self.by_route.setdefault(route.lower(), Pause(by, int(time.time())))
        self._limits.paused.add(route.lower())

    def resume(self, route: str) -> None:
        self.by_route.pop(route.lower(), None)
        self._limits.paused.discard(route.lower())

    async def save(self) -> str | None:
        """Returns why that failed, if it did."""
        if self._is_newer:
            return self.problem
        async with self._saving:
            content = msgspec.json.encode(_Content(FORMAT_VERSION, self.by_route)) + b"\n"
            try:
                await asyncio.to_thread(self._folder.replace, FILE_NAME, content)
                self.problem = None
            except OSError as error:
                self._report(f"cannot be written: {error.strerror}")
            return self.problem

    def _load(self) -> dict[str, Pause]:
        try:
            content = self._folder.read(FILE_NAME)
            self._is_newer = msgspec.json.decode(content, type=_Header).version > FORMAT_VERSION
            if not self._is_newer:
                paused = msgspec.json.decode(content, type=_Content).paused
                return {route.lower(): pause for route, pause in paused.items()}
            self._report("is of a newer release, and is neither read nor written")
        except FileNotFoundError:
            pass
        except (OSError, ValueError, msgspec.DecodeError) as error:
            why = getattr(error, "strerror", error)
            self._report(f"cannot be read ({why}), so no route was paused at the start")
        return {}

    def _report(self, why: str) -> None:
        self.problem = f"{self._folder.path / FILE_NAME} {why}"
        log.warning("%s", self.problem)
