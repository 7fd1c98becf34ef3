"""What the daemon asks of a worker, and what it answers.

Requests are pickled. Answers are checked against a type, as a worker may run as a job's owner.
"""

import struct

import msgspec

from evrouter.ads import edit
from evrouter.ads.job import JobId
from evrouter.config.schedds import ScheddSettings
from evrouter.errors import EvrouterError
from evrouter.processes.accounts import Account
from evrouter.userlog.entries import Entry
from evrouter.userlog.locking import Locking

FRAME_HEADER = struct.Struct("!I")


class CallError(EvrouterError):
    """A call failed. It may have had its effect all the same."""


class DeniedError(CallError):
    """The schedd does not accept the daemon's credentials."""


class Address(msgspec.Struct, frozen=True):
    sinful: str
    version: str


class Locate(msgspec.Struct):
    """Find a schedd and make a round trip to it."""

    schedd: ScheddSettings
    check_write: bool


class Query(msgspec.Struct):
    address: Address
    constraint: str
    projection: list[str]
    limit: int = -1


class Users(msgspec.Struct):
    """The `OsUser` of each user record that has one, by `User`."""

    address: Address


class Edit(msgspec.Struct):
    address: Address
    edits: list[edit.Edit]


class Submit(msgspec.Struct):
    address: Address
    copies: list[edit.NewCopy]


class Spool(msgspec.Struct):
    """Submit one copy, and send its input files, which are read as `account`."""

    address: Address
    copy: edit.NewCopy
    account: Account
    proxy: bytes | None


class Retrieve(msgspec.Struct):
    address: Address
    job: JobId
    account: Account


class AppendToLogs(msgspec.Struct):
    entries: list[Entry]
    locking: Locking


class ReadSecret(msgspec.Struct):
    path: bytes


class WriteSecret(msgspec.Struct):
    path: bytes
    content: bytes | None  # None deletes the file


class Advertise(msgspec.Struct):
    attributes: dict[str, str | int]
    command: str


Call = (
    Locate
    | Query
    | Users
    | Edit
    | Submit
    | Spool
    | Retrieve
    | AppendToLogs
    | ReadSecret
    | WriteSecret
    | Advertise
)

# A job's id, and a line `Name value` for each attribute.
Row = tuple[JobId, bytes]


class Reply(msgspec.Struct):
    error: str | None = None
    denied: bool = False
    result: msgspec.Raw = msgspec.Raw(b"\xc0")
