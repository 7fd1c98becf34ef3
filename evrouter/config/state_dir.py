"""Where the daemon keeps its socket, history and pauses, and how commands find that place."""

import os
from pathlib import Path

from evrouter.config.table import ConfigTable


def state_dir(config: ConfigTable) -> Path:
    from_systemd = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
    chosen = config.get("EVROUTER_STATE_DIR") or from_systemd
    name = config.get("JOB_ROUTER_NAME") or ""
    return Path(chosen) if chosen else Path(config.get("LOCAL_DIR") or "/var", "evrouter", name)


def state_link(config: ConfigTable) -> Path:
    """The daemon's link to its state folder, for commands that lack systemd's variable.

    It lies beside the lock, which stands for exactly one router, so no command reaches another.
    """
    return Path(f"{config.get('JOB_ROUTER_LOCK')}.state")
