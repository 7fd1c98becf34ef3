"""What `evrouter check` tries on the schedds. Importing this loads HTCondor's bindings."""

import contextlib
import multiprocessing
import os
import pwd
from collections.abc import Callable
from functools import partial

import htcondor2
from htcondor2 import HTCondorException

from evrouter.ads.encoding import one_line
from evrouter.config.schedds import ScheddSettings
from evrouter.daemon.control.callers import account_name
from evrouter.errors import EvrouterError
from evrouter.processes.accounts import condor_account
from evrouter.routes.lint.finding import Finding, advice, error
from evrouter.schedd import calls
from evrouter.schedd.worker import qmgmt, queue_calls

_TIMEOUT = 20
_MOST_OWNERS_TRIED, _MOST_OWNERS_NAMED = 1000, 5
_STRANGER = "evrouter-new-user"


def check_bindings() -> Finding | None:
    try:
        qmgmt.self_test()
    except EvrouterError as failure:
        return error(None, "the bindings", str(failure))
    return None


def check_authentication(schedd: ScheddSettings) -> Finding | str | None:
    """A string says why the schedd was not reached."""
    return _in_a_fork(schedd, partial(_locate, schedd))


def check_impersonation(
    source: ScheddSettings, destination: ScheddSettings
) -> Finding | str | None:
    return _in_a_fork(destination, partial(_impersonate, source, destination))


def _in_a_fork(schedd: ScheddSettings, test: Callable[[], object]) -> Finding | str | None:
    # Nothing interrupts the bindings while they wait.
    with multiprocessing.get_context("fork").Pool(1, qmgmt.use_daemons_credentials) as process:
        try:
            result = process.apply_async(test).get(_TIMEOUT)
        except calls.DeniedError as failure:
            return error(None, schedd.label, f"as {account_name(os.geteuid())}, {failure}")
        except (EvrouterError, HTCondorException, OSError, multiprocessing.TimeoutError) as failure:
            why = str(failure) or f"no answer in {_TIMEOUT} s"
            return f"{schedd.label} was not reached, so authentication was not tested: {why}"
    return result if isinstance(result, Finding | str) else None


def _locate(schedd: ScheddSettings) -> calls.Address:
    return queue_calls.locate(calls.Locate(schedd, check_write=True))


def _impersonate(source: ScheddSettings, destination: ScheddSettings) -> Finding | str | None:
    """Try the owners of the queued jobs, or with an empty queue, this machine's accounts."""
    if os.getuid() != 0:
        return None  # such a router routes only its own account's jobs
    owners, address = set[str](), _locate(destination)
    with contextlib.suppress(EvrouterError, HTCondorException):
        jobs = queue_calls.connect(_locate(source)).query("isString(Owner)", ["Owner"])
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
        return f"{destination.label} may refuse the jobs of new users: {cure}"
    return None


def _may_act_as(address: calls.Address, user: str) -> bool:
    with contextlib.suppress(qmgmt.RefusedError), qmgmt.Transaction(address.sinful) as transaction:
        transaction.act_as(user)
        transaction.abort()
        return True
    return False
