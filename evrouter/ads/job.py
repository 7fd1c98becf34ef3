"""What names a job, and the states that a schedd gives it."""

import re
from enum import IntEnum
from typing import NamedTuple

_JOB_ID = re.compile(r"([0-9]{1,10})\.([0-9]{1,10})")


class JobId(NamedTuple):
    cluster: int
    proc: int

    def __str__(self) -> str:
        return f"{self.cluster}.{self.proc}"

    @staticmethod
    def parse(text: str | None) -> "JobId | None":
        match = _JOB_ID.fullmatch(text or "")
        return JobId(int(match[1]), int(match[2])) if match else None


class Status(IntEnum):
    """Values of `JobStatus`."""

    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    TRANSFERRING_OUTPUT = 6
    SUSPENDED = 7
