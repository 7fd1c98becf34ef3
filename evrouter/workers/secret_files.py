"""Read a shared proxy and write a token, with the rights of the worker's account. Blocking."""

import os
import stat

from evrouter.errors import EvrouterError

_MAX_SECRET = 1 << 20


def read_secret(path: bytes) -> bytes:
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_SECRET:
            raise EvrouterError("it is not a regular file of at most 1 MB")
        return file.read(_MAX_SECRET)


def write_secret(path: bytes, content: bytes | None) -> None:
    """In place, so that the file keeps its owner, group, mode and labels. None deletes."""
    if content is None:
        os.unlink(path)
        return
    flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
    with open(os.open(path, flags, 0o600), "wb") as file:
        # One write over the old token, so that a job never finds the file empty.
        file.write(content)
        file.truncate()
