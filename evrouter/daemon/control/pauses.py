"""The paused routes, which outlast a restart."""

import time

import msgspec

from evrouter.control.state_file import StateFile, Versioned
from evrouter.control.state_folder import StateFolder
from evrouter.routes.limits import Limits

FILE_NAME = "pauses.json"
FORMAT_VERSION = 1


class Pause(msgspec.Struct):
    by: str
    since: int


class _Content(Versioned):
    paused: dict[str, Pause]


class Pauses:
    def __init__(self, folder: StateFolder, limits: Limits) -> None:
        self._limits = limits
        self.file = StateFile(folder, FILE_NAME, _Content, FORMAT_VERSION, 0o644)
        content = self.file.load("no route was paused at the start")
        saved = content.paused if content else {}
        self.by_route = {route.lower(): pause for route, pause in saved.items()}
        limits.paused.update(self.by_route)

    def pause(self, route: str, by: str) -> None:
        self.by_route.setdefault(route.lower(), Pause(by, int(time.time())))
        self._limits.paused.add(route.lower())

    def resume(self, route: str) -> None:
        self.by_route.pop(route.lower(), None)
        self._limits.paused.discard(route.lower())

    async def save(self) -> str | None:
        """Returns why that failed, if it did."""
        return await self.file.save(_Content(FORMAT_VERSION, self.by_route))
