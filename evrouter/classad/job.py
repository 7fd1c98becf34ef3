"""What names a job, and what a schedd says of it."""

import re
from enum import IntEnum
from typing import NamedTuple

from evrouter.classad.ad import Ad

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


HELD_BY_USER, HELD_FOR_SPOOLING = 1, 16  # values of `HoldReasonCode`
ACTIVE = (Status.RUNNING, Status.TRANSFERRING_OUTPUT, Status.SUSPENDED)


def status_of(ad: Ad) -> int | None:
    return ad.integer("JobStatus")


def owner_of(ad: Ad) -> str:
    """The schedd lets nobody change it. The job's account may have another name."""
    return ad.string("Owner") or ""


def has_ended(ad: Ad) -> bool:
    """Whether the schedd is done with a completed or removed job, and nothing of it runs."""
    ended = status_of(ad) in (Status.COMPLETED, Status.REMOVED)
    return ended and ad.is_true("JobFinishedHookDone")


def is_spooling(ad: Ad) -> bool:
    return status_of(ad) == Status.HELD and ad.integer("HoldReasonCode") == HELD_FOR_SPOOLING


def id_of(ad: Ad) -> JobId:
    return JobId(ad.integer("ClusterId") or 0, ad.integer("ProcId") or 0)
