"""Ways to open and close files that several parts need."""

import contextlib
import os
from pathlib import Path
from typing import BinaryIO


def file_holding(data: bytes) -> BinaryIO:
    """A file in memory, at its start, for a program or a library that wants a file."""
    file = open(os.memfd_create("evrouter"), "r+b")  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file


def close_descriptors(*kept: int) -> None:
    """Close all but these and the standard three.

    A Python built for an older C library would take minutes over `os.closerange`.
    """
    for descriptor in {int(name) for name in os.listdir("/proc/self/fd")} - {0, 1, 2, *kept}:
        with contextlib.suppress(OSError):  # the listing's own is closed already
            os.close(descriptor)


def open_for_condor(path: Path, flags: int, mode: int) -> int:
    """Open a file in one of HTCondor's folders, so that the stock router can open it afterwards.

    That runs as the condor account, which owns the folder, so a new file goes to that account.
    """
    flags |= os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        descriptor = os.open(path, flags | os.O_CREAT | os.O_EXCL, mode)
    except FileExistsError:
        return os.open(path, flags)
    if os.geteuid() == 0:
        folder = path.parent.stat()
        os.fchown(descriptor, folder.st_uid, folder.st_gid)
    return descriptor
