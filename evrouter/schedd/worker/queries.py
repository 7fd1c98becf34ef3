"""Finding and reading a queue through the bindings. Blocking: for workers only."""

import contextlib
import re
from collections.abc import Callable, Sequence
from typing import Any

import classad2
import htcondor2
import msgspec

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, decode
from evrouter.classad.job import JobId
from evrouter.config.schedds import ScheddSettings
from evrouter.errors import DeniedError, EvrouterError
from evrouter.schedd.worker.qmgmt import NoSuchJobError, RefusedError, Transaction

_ASSIGNMENT = re.compile(rb"^(\S+) = ", re.MULTILINE)


# A job's id, and a line `Name value` for each attribute.
Row = tuple[JobId, bytes]


class Address(msgspec.Struct, frozen=True):
    sinful: str
    version: str


def connect(address: Address) -> Any:
    location = classad2.ClassAd({"MyAddress": address.sinful, "CondorVersion": address.version})
    return htcondor2.Schedd(location)


def twice(call: Callable[..., Any], *arguments: object, **named: object) -> Any:
    """For calls that are safe to repeat: the first after a schedd's restart has a stale session."""
    with contextlib.suppress(htcondor2.HTCondorException):
        return call(*arguments, **named)
    return call(*arguments, **named)


def locate(schedd: ScheddSettings, check_write: bool) -> Address:
    """Find a schedd and make a round trip to it."""
    address = _find(schedd)
    try:
        with Transaction(address.sinful, read_only=not check_write) as transaction:
            if check_write:
                transaction.commit()
            else:
                with contextlib.suppress(NoSuchJobError, RefusedError):
                    transaction.get(JobId(1, 0), "ProcId")
    except DeniedError as error:
        theirs, ours = address.version.split()[1], htcondor2.version().split()[1]
        raise DeniedError(
            f"cannot authenticate to the schedd. It runs HTCondor {theirs} and the bindings are"
            f" {ours}. If those differ, install the htcondor package that matches the schedd."
            f" Otherwise see its SEC_* and ALLOW_WRITE settings. HTCondor says: {error}"
        ) from None
    return address


def _find(schedd: ScheddSettings) -> Address:
    if schedd.address_file:
        with contextlib.suppress(FileNotFoundError, ValueError):
            sinful, version, *_ = schedd.address_file.read_text().splitlines()
            return Address(sinful, version)
        if not schedd.name and not schedd.pool:
            raise EvrouterError(f"there is no address in {schedd.address_file}")
    ad = htcondor2.Collector(schedd.pool).locate(htcondor2.DaemonType.Schedd, schedd.name)
    if ad is None:
        raise EvrouterError(f"the collector knows no schedd called {schedd.name}")
    return Address(ad["MyAddress"], ad["CondorVersion"])


def query(address: Address, constraint: str, projection: Sequence[str], limit: int) -> list[Row]:
    projection = ["ClusterId", "ProcId", *projection] if projection else []
    ads = twice(connect(address).query, constraint, projection, limit=limit)
    return [(JobId(ad["ClusterId"], ad["ProcId"]), _pack(ad)) for ad in ads]


def _pack(ad: Any) -> bytes:
    ad.pop("ServerTime", None)  # differs in every answer
    try:
        text: bytes = ad.printOld().encode()
    except UnicodeDecodeError as error:
        text = error.object
    return _ASSIGNMENT.sub(rb"\1 ", text)


def users(address: Address) -> dict[str, str]:
    """The `OsUser` of each user record that has one, by `User`."""
    schedd = connect(address)
    if not hasattr(schedd, "queryUserAds"):
        return {}  # before HTCondor 25, a user's account is their name
    records = twice(schedd.queryUserAds, "isString(OsUser)", ["User", "OsUser"])
    return {record["User"]: record["OsUser"] for record in records}


def advertise(attributes: dict[str, str | int], command: str) -> None:
    ad = classad2.ClassAd(attributes)
    if "Requirements" in ad:
        ad["Requirements"] = classad2.ExprTree(ad["Requirements"])
    htcondor2.Collector().advertise([ad], command)


def job_ad(address: Address, job: JobId) -> Ad | None:
    for _, packed in query(address, f"ClusterId == {job.cluster} && ProcId == {job.proc}", (), 1):
        lines = (line.partition(" ") for line in decode(packed).split("\n"))
        return Ad.of(
            (name, value) for name, _, value in lines if value and not attr.is_secret(name)
        )
    return None
