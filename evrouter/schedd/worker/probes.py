"""What commands try on the schedds without a daemon. Each runs in a fork, with a time limit."""

import contextlib
import multiprocessing
import os
import pwd
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import htcondor2
from htcondor2 import HTCondorException

from evrouter.classad.ad import Ad, one_line
from evrouter.classad.job import JobId
from evrouter.config.findings import Finding, advice, error, note
from evrouter.config.schedds import ScheddSettings
from evrouter.errors import DeniedError, EvrouterError
from evrouter.schedd.worker import qmgmt, queries
from evrouter.schedd.worker.queries import Address
from evrouter.workers.accounts import condor_account, own_account

Result = TypeVar("Result")

_TIMEOUT = 20
_MOST_OWNERS_TRIED, _MOST_OWNERS_NAMED = 1000, 5
_STRANGER = "evrouter-new-user"


def check_authentication(schedd: ScheddSettings) -> Finding | None:
    """A note says that the schedd was not reached."""
    return _check(schedd, partial(_locate, schedd))


def check_impersonation(source: ScheddSettings, destination: ScheddSettings) -> Finding | None:
    return _check(destination, partial(_impersonate, source, destination))


def read_job(schedd: ScheddSettings, job: JobId | None) -> tuple[Ad | None, dict[str, str]]:
    """The job's ad, and the accounts of the schedd's users. Raises EvrouterError."""
    return in_a_fork(partial(_read_job, schedd, job)) if job else (None, {})


def in_a_fork(function: Callable[[], Result]) -> Result:
    # Nothing interrupts the bindings while they wait.
    with multiprocessing.get_context("fork").Pool(1, qmgmt.use_daemons_credentials) as process:
        try:
            return process.apply_async(function).get(_TIMEOUT)
        except (HTCondorException, OSError, multiprocessing.TimeoutError) as failure:
            raise EvrouterError(str(failure) or f"no answer in {_TIMEOUT} s") from None


def _check(schedd: ScheddSettings, test: Callable[[], object]) -> Finding | None:
    try:
        result = in_a_fork(test)
    except DeniedError as failure:
        return error(None, schedd.label, f"as {own_account().name}, {failure}")
    except EvrouterError as failure:
        return note(f"{schedd.label} was not reached, so authentication was not tested: {failure}")
    return result if isinstance(result, Finding) else None


def _read_job(schedd: ScheddSettings, job: JobId) -> tuple[Ad | None, dict[str, str]]:
    address = queries.locate(schedd, check_write=False)
    return queries.job_ad(address, job), queries.users(address)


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
