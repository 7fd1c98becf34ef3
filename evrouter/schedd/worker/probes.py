"""What `evrouter check` tries on the schedds."""

import contextlib
import multiprocessing
import os
import pwd
from collections.abc import Callable
from functools import partial

import htcondor2
from htcondor2 import HTCondorException

from evrouter.classad.ad import one_line
from evrouter.config.findings import Finding, advice, error, note
from evrouter.config.schedds import ScheddSettings
from evrouter.errors import DeniedError, EvrouterError
from evrouter.schedd.worker import qmgmt, queries
from evrouter.schedd.worker.queries import Address
from evrouter.workers.accounts import condor_account, own_account

_TIMEOUT = 20
_MOST_OWNERS_TRIED, _MOST_OWNERS_NAMED = 1000, 5
_STRANGER = "evrouter-new-user"


def check_authentication(schedd: ScheddSettings) -> Finding | None:
    """A note says that the schedd was not reached."""
    return _in_a_fork(schedd, partial(_locate, schedd))


def check_impersonation(source: ScheddSettings, destination: ScheddSettings) -> Finding | None:
    return _in_a_fork(destination, partial(_impersonate, source, destination))


def _in_a_fork(schedd: ScheddSettings, test: Callable[[], object]) -> Finding | None:
    # Nothing interrupts the bindings while they wait.
    with multiprocessing.get_context("fork").Pool(1, qmgmt.use_daemons_credentials) as process:
        try:
            result = process.apply_async(test).get(_TIMEOUT)
        except DeniedError as failure:
            return error(None, schedd.label, f"as {own_account().name}, {failure}")
        except (EvrouterError, HTCondorException, OSError, multiprocessing.TimeoutError) as failure:
            why = str(failure) or f"no answer in {_TIMEOUT} s"
            return note(f"{schedd.label} was not reached, so authentication was not tested: {why}")
    return result if isinstance(result, Finding) else None


def _locate(schedd: ScheddSettings) -> Address:
    return queries.locate(schedd, check_write=True)


def _impersonate(source: ScheddSettings, destination: ScheddSettings) -> Finding | None:
    """Try the owners of the queued jobs, or with an empty queue, this machine's accounts."""
    if os.getuid() != 0:
        return None  # such a router routes only its own account's jobs
    owners, address = set[str](), _locate(destination)
    with contextlib.suppress(EvrouterError, HTCondorException):
        jobs = queries.connect(_locate(source)).query("isString(Owner)", ["Owner"])
        owners = {job["Owner"] for job in jobs}
    ids = htcondor2.param.get("CONDOR_IDS")
    accounts = {entry.pw_name for entry in pwd.getpwall()} - {"root", condor_account(ids).name}
    tried = sorted(owners or accounts)[:_MOST_OWNERS_TRIED]
    refused = [name for name in tried if not _may_act_as(address, name)]
    cure = "set QUEUE_SUPER_USER_MAY_IMPERSONATE there to a pattern that matches them, such as .*"
    if refused == tried or (refused and owners):
        whom = one_line(", ".join(refused[:_MOST_OWNERS_NAMED])) if owners else "other users"
        message = f"it does not let the router submit for {whom}: {cure}"
        return (error if refused == tried else advice)(None, destination.label, message)
    if not _may_act_as(address, _STRANGER):
        return note(f"{destination.label} may refuse the jobs of new users: {cure}")
    return None


def _may_act_as(address: Address, user: str) -> bool:
    with contextlib.suppress(qmgmt.RefusedError), qmgmt.Transaction(address.sinful) as transaction:
        transaction.act_as(user)
        transaction.abort()
        return True
    return False
