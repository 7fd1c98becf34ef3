"""The existing accounts that a pool borrows. None is ever created."""

import os
import pwd
from pathlib import Path

from tests.harness.errors import PoolError

# Not `nobody`: HTCondor gives that name to jobs without an owner.
_SPARE_ACCOUNTS = ("games", "man", "www-data", "lp", "news", "ftp", "operator")


def is_root() -> bool:
    return os.geteuid() == 0


def daemon_account() -> str:
    """The account that stands in for a site's `condor`."""
    return "daemon" if is_root() else pwd.getpwuid(os.geteuid()).pw_name


def user_accounts() -> list[str]:
    """The accounts that submit jobs."""
    if not is_root():
        return [daemon_account()]
    # HTCondor runs no job in group 0.
    usable = {entry.pw_name for entry in pwd.getpwall() if entry.pw_uid and entry.pw_gid}
    names = [name for name in _SPARE_ACCOUNTS if name in usable][:3]
    if len(names) < 2:
        raise PoolError(
            f"as root, the pool needs two of the accounts {', '.join(_SPARE_ACCOUNTS)}; "
            "run as an ordinary user instead"
        )
    return names


def make_folder(path: Path, owner: str | None = None) -> Path:
    """Create a folder that all can read and only its owner can write, whatever the umask."""
    path.mkdir()
    path.chmod(0o755)
    if owner is not None:
        entry = pwd.getpwnam(owner)
        os.chown(path, entry.pw_uid, entry.pw_gid if is_root() else -1)
    return path


def become(user: str | None, *setpriv_options: str) -> list[str]:
    """Words to put before a command so that it runs as `user`."""
    if user is None or (entry := pwd.getpwnam(user)).pw_uid == os.geteuid():
        return []
    ids = [f"--reuid={entry.pw_uid}", f"--regid={entry.pw_gid}", "--init-groups"]
    return ["setpriv", *ids, *setpriv_options]
