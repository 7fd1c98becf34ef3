"""Follow a file by its name through rotation, truncation, deletion and late creation."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path

import aiofiles.os
from asyncinotify import Inotify, Mask

CHUNK = 128 * 1024
# The bytes before our position, read again to notice a file that was cut and has regrown.
_OVERLAP = 64
_FOLDER_CHANGES = Mask.CREATE | Mask.DELETE | Mask.MOVED_FROM | Mask.MOVED_TO

# On a network file system, inotify does not tell of another host's writes. So the file is also
# polled: seldom, and often for an hour after a poll has found something.
_SELDOM, _OFTEN, _OFTEN_FOR = 10, 0.25, 3600

_pread = aiofiles.os.wrap(os.pread)


@dataclass(frozen=True)
class NewFile:
    """What follows is the start of a file."""

    after_gap: bool


class Tail:
    def __init__(self, path: Path) -> None:
        """Raises OSError if the folder cannot be watched."""
        self.path = path
        self._inotify = Inotify()
        self._inotify.add_watch(path.parent, _FOLDER_CHANGES)
        self._fd: int | None = None
        self._often_until = 0.0
        self._position = 0
        self._last_bytes = b""

    async def changed(self) -> None:
        """Wait until there may be more to read."""
        while True:
            try:
                async with asyncio.timeout(
                    _OFTEN if time.monotonic() < self._often_until else _SELDOM
                ):
                    event = await self._inotify.get()
                if event.name is None or str(event.name) == self.path.name:
                    return
            except TimeoutError:
                if await asyncio.to_thread(self._has_news):
                    self._often_until = time.monotonic() + _OFTEN_FOR
                    return

    def _has_news(self) -> bool:
        """Opening the file makes a network file system ask its server."""
        try:
            with open(os.open(self.path, os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as file:
                return os.fstat(file.fileno()).st_size != self._position or not self._is_open(
                    self.path
                )
        except OSError:
            return False

    @property
    def unread_bytes(self) -> int:
        """Safe to read from another thread, where the file may be closed at any moment."""
        fd = self._fd
        try:
            return 0 if fd is None else max(0, os.fstat(fd).st_size - self._position)
        except OSError:
            return 0

    def skip_to_end(self) -> None:
        if self._open():
            self._position = self.unread_bytes

    async def read_at(self, position: int, size: int) -> bytes:
        data: bytes = await _pread(self._fd, size, position)
        return data

    async def skip_to(self, mark: bytes) -> int:
        """Go on after the line end that `mark` starts with, or else after the last one."""

        def find(fd: int) -> int:
            position = last = 0
            while len(data := os.pread(fd, 8 * CHUNK, position)) >= len(mark):
                if (found := data.find(mark)) >= 0:
                    return position + found + 1
                last = position + end + 1 if (end := data.rfind(b"\n")) >= 0 else last
                position += len(data) - len(mark) + 1
            return last

        self._position = await asyncio.to_thread(find, self._fd or -1)
        return self._position

    async def read(self) -> AsyncIterator[bytes | NewFile]:
        """Yield all that has been written by now. Raises OSError if the file cannot be read."""
        while True:
            # Looked at first, so that the old file is read to its very end.
            replaced = not self._is_open(self.path) and self.path.exists()
            async for piece in self._read_open_file():
                yield piece
            if not replaced:
                return
            rotated = any(self._is_open(Path(f"{self.path}.{end}")) for end in ("old", "1"))
            after_gap = self._fd is not None and not rotated
            if not self._open():
                return
            yield NewFile(after_gap)

    async def _read_open_file(self) -> AsyncIterator[bytes | NewFile]:
        if self._fd is None:
            return
        # A fixed end, so that a busy writer cannot keep a caller here for ever.
        end = os.fstat(self._fd).st_size
        while end != self._position:
            overlap = len(self._last_bytes)
            data: bytes = await _pread(self._fd, CHUNK, self._position - overlap)
            if end < self._position or not data.startswith(self._last_bytes):
                self._position, self._last_bytes = 0, b""
                yield NewFile(after_gap=True)
                continue
            if len(data) == overlap:
                return
            self._position += len(data) - overlap
            self._last_bytes = data[-_OVERLAP:]
            yield data[overlap:]
            if self._position >= end:
                return

    def _is_open(self, path: Path) -> bool:
        try:
            return self._fd is not None and os.path.samestat(os.fstat(self._fd), path.stat())
        except FileNotFoundError:
            return False

    def _open(self) -> bool:
        try:
            fd = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
        except FileNotFoundError:
            return False
        self._forget()
        self._fd = fd
        # Watching the file, not its folder, keeps other daemons' logs from waking us.
        with contextlib.suppress(FileNotFoundError):
            self._inotify.add_watch(self.path, Mask.MODIFY)
        return True

    def _forget(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
        self._fd, self._position, self._last_bytes = None, 0, b""

    def close(self) -> None:
        self._forget()
        self._inotify.close()


async def on_replacement(path: Path | None, action: Callable[[], None]) -> None:
    """Call `action` each time that another file takes this name."""
    with contextlib.suppress(OSError):
        if path:
            with contextlib.closing(Tail(path)) as tail:
                tail.skip_to_end()
                while True:
                    await tail.changed()
                    if any([isinstance(piece, NewFile) async for piece in tail.read()]):
                        action()
