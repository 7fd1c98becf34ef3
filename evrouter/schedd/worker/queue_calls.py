"""Finding, reading and editing a queue through the bindings. Blocking: for workers only."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import classad2
import htcondor2

from evrouter.ads.encoding import one_line
from evrouter.ads.job import JobId
from evrouter.errors import EvrouterError
from evrouter.schedd import calls
from evrouter.schedd.constraints import any_of

_NOT_CONNECTED = "Failed to connect"
_MISSING = "nonexistent job"
_NO_MATCH = "Unable to edit jobs matching constraint"
_UNUSED_ID = "2147483647.0"
_STALE_SESSION = "rejected our session"
_ASSIGNMENT = re.compile(rb"^(\S+) = ", re.MULTILINE)


def connect(address: calls.Address) -> Any:
    location = classad2.ClassAd({"MyAddress": address.sinful, "CondorVersion": address.version})
    return htcondor2.Schedd(location)


def reaching(call: Callable[..., Any], *arguments: object, **named: object) -> Any:
    """Repeat a call that never reached the schedd, as the first after its restart does not."""
    try:
        return call(*arguments, **named)
    except htcondor2.HTCondorException as error:
        if not str(error).startswith(_NOT_CONNECTED) and _STALE_SESSION not in str(error):
            raise
    return call(*arguments, **named)


def locate(call: calls.Locate) -> calls.Address:
    address = _find(call)
    schedd = connect(address)
    if call.check_write and _accepts_edits(schedd):
        return address
    try:
        reaching(schedd.query, "true", ["ClusterId"], limit=1)
    except htcondor2.HTCondorException as error:
        if "AUTHENTICATE" not in str(error):
            raise
    else:
        # Asked again, as the schedd may have come up between the two.
        if not call.check_write or _accepts_edits(schedd):
            return address
    theirs, ours = address.version.split()[1], htcondor2.version().split()[1]
    raise EvrouterError(
        f"{calls.CANNOT_WRITE} to the schedd."
        f" It runs HTCondor {theirs} and the bindings are {ours}."
        " If those differ, install the htcondor package that matches the schedd."
        " Otherwise see its log, and its SEC_* and ALLOW_WRITE settings"
    )


def _find(call: calls.Locate) -> calls.Address:
    if call.address_file:
        with contextlib.suppress(FileNotFoundError, ValueError):
            sinful, version, *_ = Path(call.address_file).read_text().splitlines()
            return calls.Address(sinful, version)
        if not call.name and not call.pool:
            raise EvrouterError(f"there is no address in {call.address_file}")
    ad = htcondor2.Collector(call.pool).locate(htcondor2.DaemonType.Schedd, call.name)
    if ad is None:
        raise EvrouterError(f"the collector knows no schedd called {call.name}")
    return calls.Address(ad["MyAddress"], ad["CondorVersion"])


def _accepts_edits(schedd: Any) -> bool:
    """Edit a job that cannot exist: only an authenticated client is told so."""
    try:
        reaching(schedd.edit, [_UNUSED_ID], "EvrouterProbe", "true")
    except htcondor2.HTCondorException as error:
        return _NOT_CONNECTED not in str(error)
    return True


def query(call: calls.Query) -> list[calls.Row]:
    projection = call.projection and ["ClusterId", "ProcId", *call.projection]
    ads = reaching(connect(call.address).query, call.constraint, projection, limit=call.limit)
    return [(JobId(ad["ClusterId"], ad["ProcId"]), _pack(ad)) for ad in ads]


def _pack(ad: Any) -> bytes:
    ad.pop("ServerTime", None)  # differs in every answer
    try:
        text: bytes = ad.printOld().encode()
    except UnicodeDecodeError as error:
        text = error.object
    return _ASSIGNMENT.sub(rb"\1 ", text)


def edit(call: calls.Edit) -> list[str | None]:
    """The bindings set one attribute to one value in a call, so jobs are grouped by value."""
    schedd = connect(call.address)
    errors: dict[JobId, str] = {}
    for stage in range(max(len(each.stages) for each in call.edits)):
        groups: defaultdict[tuple[str, str, str | None], list[JobId]] = defaultdict(list)
        for each in call.edits:
            for values, only_if in () if each.job in errors else each.stages[stage : stage + 1]:
                for name, value in values.items():
                    groups[name, value, only_if].append(each.job)
        for (name, value, only_if), jobs in groups.items():
            if wanted := [job for job in jobs if errors.get(job) != calls.NO_SUCH_JOB]:
                for job, error in _set(schedd, wanted, name, value, only_if).items():
                    if errors.get(job) != calls.NO_ANSWER:  # which calls for another try
                        errors[job] = error
    return [errors.get(each.job) for each in call.edits]


def _set(
    schedd: Any, jobs: list[JobId], name: str, value: str, only_if: str | None
) -> dict[JobId, str]:
    try:
        reaching(schedd.edit, _selection(jobs, only_if), name, value)
    except htcondor2.HTCondorException as error:
        message = one_line(str(error))
        if _NOT_CONNECTED in message:
            raise
        if _NO_MATCH in message:
            return {}
        if len(jobs) == 1:
            refusal = message.partition(":")[2].strip() or calls.NO_ANSWER
            return {jobs[0]: calls.NO_SUCH_JOB if _MISSING in message else refusal}
        # One job fails the whole transaction.
        half = len(jobs) // 2
        first = _set(schedd, jobs[:half], name, value, only_if)
        return first | _set(schedd, jobs[half:], name, value, only_if)
    return {}


def _selection(jobs: list[JobId], only_if: str | None) -> str | list[str]:
    return f"({only_if}) && {any_of(jobs)}" if only_if else [str(job) for job in jobs]


def flush(call: calls.Flush) -> list[JobId]:
    """Returns the jobs that were found to have left the queue."""
    gone = []
    for each in call.edits:
        [error] = edit(calls.Edit(call.address, [each]))
        if error is None:
            break
        if error == calls.NO_SUCH_JOB:
            gone.append(each.job)
    return gone


def remove(call: calls.Remove) -> None:
    action = htcondor2.JobAction.RemoveX if call.force else htcondor2.JobAction.Remove
    selection = _selection(call.jobs, call.only_if)
    # The bindings drop a reason that is not part of a tuple.
    result = connect(call.address).act(action, selection, (call.reason, 0))
    if result is None or result["TotalPermissionDenied"]:
        raise EvrouterError("the schedd refused to remove a job")


def advertise(call: calls.Advertise) -> None:
    ad = classad2.ClassAd(call.attributes)
    if "Requirements" in ad:
        ad["Requirements"] = classad2.ExprTree(ad["Requirements"])
    htcondor2.Collector().advertise([ad], call.command)
