"""The operating-system accounts that work is done as."""

import asyncio
import contextlib
import functools
import os
import pwd
import time
from collections.abc import Iterator
from functools import partial

import msgspec

from evrouter.concurrency import in_own_thread
from evrouter.config.table import ConfigTable
from evrouter.errors import EvrouterError

_CACHE_SECONDS = 300


class AccountError(EvrouterError):
    """Nothing may be done as this account."""


class Account(msgspec.Struct, frozen=True):
    name: str
    uid: int
    gid: int
    groups: tuple[int, ...]
    home: str

    @staticmethod
    def of(entry: pwd.struct_passwd) -> "Account":
        groups = tuple(os.getgrouplist(entry.pw_name, entry.pw_gid))
        return Account(entry.pw_name, entry.pw_uid, entry.pw_gid, groups, entry.pw_dir)

    def become(self) -> None:
        """Give up root for good. Without root there is only one account to be."""
        if os.geteuid() == 0:
            os.setgroups(self.groups)
        os.setresgid(self.gid, self.gid, self.gid)
        os.setresuid(self.uid, self.uid, self.uid)

    @contextlib.contextmanager
    def file_rights(self) -> Iterator[None]:
        """Open files as this account for a while. It still cannot signal or trace the process."""
        if os.geteuid() != 0:
            yield
            return
        gid, groups = os.getegid(), os.getgroups()
        try:
            os.setgroups(self.groups)
            os.setegid(self.gid)
            os.seteuid(self.uid)
            yield
        finally:
            os.seteuid(0)
            os.setegid(gid)
            os.setgroups(groups)


def own_account() -> Account:
    return Account(
        pwd.getpwuid(os.geteuid()).pw_name, os.geteuid(), os.getegid(), tuple(os.getgroups()), "/"
    )


@functools.cache
def condor_account(condor_ids: str | None) -> Account:
    """The account that HTCondor's daemons run as. `condor_ids` is the CONDOR_IDS setting."""
    if os.geteuid() != 0:
        return own_account()
    ids = os.environ.get("CONDOR_IDS") or condor_ids
    try:
        return Account.of(pwd.getpwuid(int(ids.split(".")[0])) if ids else pwd.getpwnam("condor"))
    except (KeyError, ValueError):
        raise AccountError("there is no condor account, and CONDOR_IDS names none") from None


class Accounts:
    """Job owners' accounts. Lookups may go to a directory service, so they leave the loop."""

    def __init__(self) -> None:
        self._lookups: dict[str, tuple[float, asyncio.Future[Account | str]]] = {}

    async def named(self, name: str) -> Account:
        expires, lookup = self._lookups.get(name, (0.0, None))
        if lookup is None or expires < time.monotonic():
            lookup = in_own_thread(partial(_look_up, name))
            self._lookups[name] = (time.monotonic() + _CACHE_SECONDS, lookup)
        found = lookup.result() if lookup.done() else await asyncio.shield(lookup)
        if isinstance(found, str):
            self._lookups.pop(name, None)
            raise AccountError(found)
        return found


def _look_up(name: str) -> Account | str:
    try:
        entry = pwd.getpwnam(name)
    except (KeyError, ValueError):
        return f"the owner {name} has no account on this machine"
    if entry.pw_uid == 0:
        return f"the owner {name} is root, and nothing is run as root for a job"
    if os.geteuid() == 0:
        return Account.of(entry)
    if entry.pw_uid != os.geteuid():
        return f"the router is not root, so it cannot act as {name}"
    return msgspec.structs.replace(own_account(), home=entry.pw_dir)


def admin_uids(config: ConfigTable) -> frozenset[int]:
    uids = {0, os.geteuid()}
    with contextlib.suppress(AccountError):
        uids.add(condor_account(config.get("CONDOR_IDS")).uid)
    return frozenset(uids)


def only_owner() -> str | None:
    """The one account that a router without root can act as."""
    return None if os.geteuid() == 0 else own_account().name
