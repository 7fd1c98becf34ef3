"""Tell systemd how the service is doing: see sd_notify(3)."""

import contextlib
import math
import os
import socket


def notify(*assignments: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    kind = socket.SOCK_DGRAM | socket.SOCK_NONBLOCK
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, kind) as channel:
        target = "\0" + address[1:] if address.startswith("@") else address
        channel.sendto("\n".join(assignments).encode(errors="replace"), target)


def watchdog_seconds() -> float:
    return int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6 or math.inf
