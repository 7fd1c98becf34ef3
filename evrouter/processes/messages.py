"""What the daemon and the spawner say to each other. `child` numbers are the daemon's own."""

import msgspec

from evrouter.processes.accounts import Account

MAX_MESSAGE = 128 * 1024


class Spawn(msgspec.Struct, tag=True):
    """Sent with the descriptors that become the child's 0, 1 and 2."""

    child: int
    account: Account
    argv: list[bytes] | None  # None starts a worker
    environment: dict[bytes, bytes]
    vet: bool  # the child does it, as a file server that hangs must not stop the daemon


class Dismiss(msgspec.Struct, tag=True):
    """Kill the child's process group, and forget it."""

    child: int


class Exit(msgspec.Struct):
    child: int
    status: int = 0  # negative for a signal
    spawn_error: str | None = None
