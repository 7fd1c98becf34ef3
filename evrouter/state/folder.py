"""The state folder, where no user has a say, and the versioned JSON files in it."""

import asyncio
import contextlib
import errno
import fcntl
import logging
import os
import stat
from collections.abc import Collection
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from evrouter.errors import EvrouterError


class StateFolderError(EvrouterError):
    """The folder cannot be used. Routing does not need it."""


class StateFolder:
    """Held open: whoever owns its parent cannot swap it for another afterwards."""

    def __init__(self, path: Path, trusted_uids: Collection[int], *, create: bool) -> None:
        self.path = path
        try:
            self._descriptor = _open(path.absolute(), create)
        except OSError as error:
            raise self._error(f"cannot be opened: {error.strerror}") from None
        status = os.fstat(self._descriptor)
        if status.st_uid not in trusted_uids or status.st_mode & stat.S_IWOTH:
            os.close(self._descriptor)
            raise self._error(
                "must belong to root, condor or the daemon, and not be world-writable"
            )

    def file(self, name: str) -> Path:
        """A path for this process only. It is short enough for a socket."""
        return Path(f"/proc/self/fd/{self._descriptor}/{name}")

    def lock(self) -> None:
        """Keep other routers out until the process ends."""
        try:
            lock = os.open(self.file("lock"), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise self._error("is in use by another router") from None
        except OSError as error:
            raise self._error(f"cannot be written: {error.strerror}") from None

    def read(self, name: str) -> bytes:
        with open(os.open(self.file(name), os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
            return file.read()

    def replace(self, name: str, content: bytes, mode: int) -> None:
        """After a crash, the file has all of the old content or all of the new."""
        draft = self.file(f"{name}.new")
        draft.unlink(missing_ok=True)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.file(name))
        os.fsync(self._descriptor)

    def _error(self, why: str) -> StateFolderError:
        return StateFolderError(f"the state folder {self.path} (EVROUTER_STATE_DIR) {why}")


def _open(path: Path, create: bool) -> int:
    """Go down one folder at a time, following only the links of root and of this account."""
    here = os.open("/", os.O_PATH)
    try:
        for name in path.parts[1:]:
            here, parent = _enter(here, name, create), here
            os.close(parent)
        return os.open(".", os.O_RDONLY | os.O_DIRECTORY, dir_fd=here)
    finally:
        os.close(here)


def _enter(parent: int, name: str, create: bool) -> int:
    try:
        status = os.lstat(name, dir_fd=parent)
    except FileNotFoundError:
        if not create:
            raise
        with contextlib.suppress(FileExistsError):
            os.mkdir(name, 0o755, dir_fd=parent)
        made = os.open(name, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
        os.fchmod(made, 0o755)  # whatever the umask: every user must reach the socket
        return made
    is_link = stat.S_ISLNK(status.st_mode)
    if is_link and status.st_uid not in (0, os.geteuid()):
        raise OSError(errno.EPERM, f"{name} is another account's symbolic link")
    return os.open(
        name, os.O_PATH | os.O_DIRECTORY | (0 if is_link else os.O_NOFOLLOW), dir_fd=parent
    )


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

    async def delete(self) -> None:
        async with self._saving:
            with contextlib.suppress(OSError):
                if not self._is_newer:
                    await asyncio.to_thread(self._folder.file(self._name).unlink)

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
