"""A JSON file in the state folder, with a format version. Routing goes on without it."""

import asyncio
import logging
from typing import Generic, TypeVar

import msgspec

from evrouter.control.state_folder import StateFolder

log = logging.getLogger(__name__)


class Versioned(msgspec.Struct):
    version: int


Content = TypeVar("Content", bound=Versioned)


class StateFile(Generic[Content]):
    def __init__(
        self, folder: StateFolder, name: str, kind: type[Content], version: int, mode: int
    ) -> None:
        self._folder, self._name, self._kind = folder, name, kind
        self._version, self._mode = version, mode
        self._saving = asyncio.Lock()
        self._is_newer = False
        self.problem: str | None = None

    def load(self, consequence: str) -> Content | None:
        """`consequence` is reported if the file is there and cannot be read."""
        try:
            data = self._folder.read(self._name)
            self._is_newer = msgspec.json.decode(data, type=Versioned).version > self._version
            if not self._is_newer:
                return msgspec.json.decode(data, type=self._kind)
            self._report("is of a newer release, and is neither read nor written")
        except FileNotFoundError:
            pass
        except (OSError, ValueError, msgspec.DecodeError) as error:
            self._report(f"cannot be read ({getattr(error, 'strerror', error)}), so {consequence}")
        return None

    async def save(self, content: Content) -> str | None:
        """Returns why that failed, if it did."""
        # A thread cannot be cancelled, and two must not write at once.
        return self.problem if self._is_newer else await asyncio.shield(self._write(content))

    async def _write(self, content: Content) -> str | None:
        async with self._saving:
            data = msgspec.json.encode(content) + b"\n"
            try:
                await asyncio.to_thread(self._folder.replace, self._name, data, self._mode)
                self.problem = None
            except OSError as error:
                self._report(f"cannot be written: {error.strerror}")
            return self.problem

    def _report(self, why: str) -> None:
        earlier, self.problem = self.problem, f"{self._folder.path / self._name} {why}"
        if self.problem != earlier:
            log.warning("%s", self.problem)
