"""One request for each connection, as a line of JSON, answered by lines of JSON.

Any number of `{"rows": [...]}` come first, so that the daemon never holds a long list. The last
line is `{"result": {...}}` or `{"error": message, "exit_code": number}`.
"""

import socket
import struct
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal

from evrouter.classad.job import JobId
from evrouter.errors import EvrouterError

SOCKET = "control.sock"
VERSION = 2

MAX_REQUEST_BYTES = 4096
SECONDS_TO_ASK = 5
SECONDS_TO_ANSWER = 30
CONNECTIONS_PER_USER = 8
CONNECTIONS_OF_ALL_USERS = 64  # administrators do not count

Report = dict[str, Any]
Command = Literal[
    "status", "jobs", "explain", "history", "pause", "resume", "undo", "failed_input", "in_force"
]


class ExitCode(IntEnum):
    FAILED = 1
    USAGE = 2
    UNAVAILABLE = 3
    NOT_FOUND = 4
    DENIED = 5


class CommandError(EvrouterError):
    def __init__(self, exit_code: ExitCode, message: str) -> None:
        super().__init__(message)
        self.exit_code = exit_code


@dataclass(frozen=True)
class Request:
    command: Command
    job: str | None = None
    is_copy: bool = False
    route: str | None = None
    owner: str | None = None
    hook: str | None = None
    states: list[str] = field(default_factory=list)
    waiting: bool = False
    stuck: bool = False
    since: float = 0
    limit: int = 0
    first: int | None = None
    percent: float | None = None
    confirmed: bool = False
    version: int = VERSION

    @property
    def job_id(self) -> JobId:
        job = JobId.parse(self.job)
        if job is None:
            raise CommandError(ExitCode.USAGE, "a job id has the form CLUSTER.PROC")
        return job


_PEER_CREDENTIALS = struct.Struct("iII")


def peer_uid(connection: socket.socket) -> int:
    data = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER_CREDENTIALS.size)
    return int(_PEER_CREDENTIALS.unpack(data)[1])
