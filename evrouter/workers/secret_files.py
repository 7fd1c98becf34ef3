"""Read a shared proxy and write a token, with the rights of the worker's account. Blocking."""

import os
import stat
import tempfile

from evrouter.errors import EvrouterError

_MAX_SECRET = 1 << 20


def read_secret(path: bytes) -> bytes:
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_SECRET:
            raise EvrouterError("it is not a regular file of at most 1 MB")
        return file.read(_MAX_SECRET)


def write_secret(path: bytes, content: bytes | None) -> None:
    """Replace the file in one step, so that a job never gets half a token. None deletes."""
    if content is None:
        return os.unlink(path)
    fd, draft = tempfile.mkstemp(dir=os.path.dirname(path))
    try:
        with open(fd, "wb") as file:
            file.write(content)
        os.replace(draft, path)
    except OSError:
        os.unlink(draft)
        raise
