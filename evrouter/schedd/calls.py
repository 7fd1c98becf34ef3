"""What the daemon asks of a worker, and what it answers: data only, never pickles.

Text that may come from a job travels as bytes, since it need not be UTF-8.
"""

import struct

import msgspec

from evrouter.ads.edit import EditStage
from evrouter.ads.encoding import encode
from evrouter.ads.job import JobId
from evrouter.userlog.entries import Entry
from evrouter.userlog.locking import Locking

FRAME_HEADER = struct.Struct("!I")


class Address(msgspec.Struct, frozen=True):
    sinful: str
    version: str


class Locate(msgspec.Struct, tag=True):
    """Find a schedd and make a round trip to it."""

    address_file: str | None
    name: str | None
    pool: str | None
    check_write: bool


class Query(msgspec.Struct, tag=True):
    address: Address
    constraint: str
    projection: list[str]
    limit: int = -1


class JobEdit(msgspec.Struct):
    """Stages are written in order. A refusal in one stage stops those after it."""

    job: JobId
    stages: list[EditStage]

    def __post_init__(self) -> None:
        # The bindings can only edit in UTF-8. One such value must not fail a whole batch.
        if not all(value.isascii() for stage in self.stages for value in stage.values.values()):
            self.stages = [
                EditStage(
                    {k: encode(v).decode(errors="replace") for k, v in values.items()}, only_if
                )
                for values, only_if in self.stages
            ]


class Edit(msgspec.Struct, tag=True):
    address: Address
    edits: list[JobEdit]


class Flush(msgspec.Struct, tag=True):
    """Make the schedd write out its queue log, by the first of these edits that it accepts."""

    address: Address
    edits: list[JobEdit]


class Remove(msgspec.Struct, tag=True):
    address: Address
    jobs: list[JobId]
    reason: str
    force: bool
    only_if: str | None  # costs the schedd a scan of its queue


class Submit(msgspec.Struct, tag=True):
    """One cluster. `late_values` are set on a lone job before it may start."""

    address: Address
    description: dict[str, str]
    items: list[dict[str, str]]
    environment: dict[bytes, bytes]
    late_values: dict[str, str]
    spool: bool
    proxy: bytes | None


class Retrieve(msgspec.Struct, tag=True):
    address: Address
    job: JobId


class AppendToLogs(msgspec.Struct, tag=True):
    entries: list[Entry]
    locking: Locking


class ReadSecret(msgspec.Struct, tag=True):
    path: bytes


class WriteSecret(msgspec.Struct, tag=True):
    path: bytes
    content: bytes | None  # None deletes the file


class Advertise(msgspec.Struct, tag=True):
    attributes: dict[str, str | int]
    command: str


Call = (
    Locate
    | Query
    | Edit
    | Flush
    | Remove
    | Submit
    | Retrieve
    | AppendToLogs
    | ReadSecret
    | WriteSecret
    | Advertise
)

# A job's id, and a line `Name value` for each attribute.
Row = tuple[JobId, bytes]
# The result of an edit of a job that is not in the queue.
NO_SUCH_JOB = "no such job"
# The result of one that failed with no word from the schedd, as when a connection breaks.
NO_ANSWER = "the schedd did not answer an edit"
# Part of the error from a schedd that will take no write of ours.
CANNOT_WRITE = "cannot authenticate"


class Reply(msgspec.Struct):
    error: str | None = None
    result: msgspec.Raw = msgspec.Raw(b"\xc0")
