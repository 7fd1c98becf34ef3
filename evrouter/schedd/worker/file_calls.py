"""Reading a shared proxy and writing a token, with the rights of the worker's account."""

import os
import stat
import tempfile

from evrouter.errors import EvrouterError
from evrouter.schedd import calls

_MAX_SECRET = 1 << 20


def read_secret(call: calls.ReadSecret) -> bytes:
    with open(os.open(call.path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_SECRET:
            raise EvrouterError("it is not a regular file of at most 1 MB")
        return file.read(_MAX_SECRET)


def write_secret(call: calls.WriteSecret) -> None:
    """Replace the file in one step, so that a job never gets half a token."""
    if call.content is None:
        return os.unlink(call.path)
    fd, draft = tempfile.mkstemp(dir=os.path.dirname(call.path))
    try:
        with open(fd, "wb") as file:
            file.write(call.content)
        os.replace(draft, call.path)
    except OSError:
        os.unlink(draft)
        raise
