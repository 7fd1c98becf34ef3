"""Where the daemon keeps its socket, history and pauses, and how commands find that place."""

import hashlib
import os
from pathlib import Path

from evrouter.config.table import ConfigTable

# In a state folder, a link to the one that is used in its place.
KEPT_IN = "kept-in"
_PLACE_THE_DAEMON = (
    "JOB_ROUTER_NAME",
    "JOB_ROUTER_LOCK",
    "EVROUTER_STATE_DIR",
    "LOCAL_DIR",
    "LOCK",
)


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


def found_state_dir(config: ConfigTable) -> Path:
    """For a command: the folder that the daemon has used, whatever started it."""
    own = state_dir(config)
    links = (state_link(config), own / KEPT_IN)
    return next((link.resolve() for link in links if os.path.exists(link)), own)


def signpost(local_name: str | None) -> str:
    """The abstract socket at which a running daemon names its state folder.

    It leads commands to the daemon while the configuration is broken, or hangs.
    """
    root = os.path.realpath(os.environ.get("CONDOR_CONFIG") or "/etc/condor/condor_config")
    overrides = {name.upper(): value for name, value in os.environ.items()}
    moving = [overrides.get(f"_CONDOR_{name}") for name in _PLACE_THE_DAEMON]
    identity = repr((root, (local_name or "").lower(), moving))
    return f"\0evrouter/{hashlib.sha256(identity.encode()).hexdigest()[:32]}"
