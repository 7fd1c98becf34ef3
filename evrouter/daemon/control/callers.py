"""Who is asking, and what they may see."""

import contextlib
import os
import pwd
from dataclasses import dataclass

from evrouter.config.table import ConfigTable
from evrouter.processes.accounts import AccountError, condor_account


@dataclass(frozen=True)
class Caller:
    name: str
    is_admin: bool

    def may_see(self, owner: str) -> bool:
        return self.is_admin or owner == self.name


def admin_uids(config: ConfigTable) -> frozenset[int]:
    uids = {0, os.geteuid()}
    with contextlib.suppress(AccountError):
        uids.add(condor_account(config.get("CONDOR_IDS")).uid)
    return frozenset(uids)


def account_name(uid: int) -> str:
    """May block on a directory service."""
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid {uid}"
