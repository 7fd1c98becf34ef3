"""An original and its copy as they are now, and what their attributes mean."""

from dataclasses import dataclass
from enum import Enum, auto

from evrouter.ads.ad import Ad
from evrouter.ads.job import JobId, Status
from evrouter.ads.parsing import canonical
from evrouter.pairs import attributes as attr

_HELD_BY_USER = 1
_SPOOLING = 16


class Claim(Enum):
    FREE = auto()
    OURS = auto()
    FOREIGN = auto()


def claim_of(ad: Ad, router: str) -> Claim:
    if ad.get(attr.MANAGED) != '"External"':
        return Claim.FREE
    return Claim.OURS if ad.string(attr.MANAGER) == router else Claim.FOREIGN


def status_of(ad: Ad) -> int | None:
    return ad.integer("JobStatus")


def owner_of(ad: Ad) -> str:
    """The schedd lets nobody change it. The job's account may have another name."""
    return ad.string("Owner") or ""


def has_ended(ad: Ad) -> bool:
    """Whether the schedd is done with a completed or removed job, and nothing of it runs."""
    ended = status_of(ad) in (Status.COMPLETED, Status.REMOVED)
    return ended and ad.is_true("JobFinishedHookDone")


def is_released(copy: Ad) -> bool:
    """Whether a router has told the schedd that the copy may leave the queue."""
    return (copy.get(attr.LEAVE_IN_QUEUE) or "").lower() == "false"


def stays_when_removed(copy: Ad) -> bool:
    value = copy.get(attr.LEAVE_IN_QUEUE) or ""
    return copy.is_true(attr.LEAVE_IN_QUEUE) or canonical(value) in map(
        canonical, (attr.UNTIL_CLEANED_UP, attr.UNTIL_RELEASED)
    )


def is_held_by_user(ad: Ad) -> bool:
    return ad.integer("HoldReasonCode") == _HELD_BY_USER


def is_released_by_user(original: Ad) -> bool:
    """Whether `condor_release` has ended a hold that came from the copy."""
    # It deletes the code, which a router's own release does not.
    if "HoldReasonCode" in original:
        return False
    return status_of(original) == Status.IDLE and original.is_true(attr.HOLD_COPIED)


def is_spooling(ad: Ad) -> bool:
    return status_of(ad) == Status.HELD and ad.integer("HoldReasonCode") == _SPOOLING


def is_being_made(copy: Ad) -> bool:
    """Whether a copy is held until its files, or its last values, have arrived."""
    return is_spooling(copy) or (status_of(copy) == Status.HELD and copy.is_true(attr.INCOMPLETE))


def is_sandboxed(copy: Ad) -> bool:
    return copy.is_defined("SUBMIT_Iwd")


@dataclass(slots=True)
class Pair:
    job: JobId
    original: Ad | None
    copy_id: JobId | None = None
    copy: Ad | None = None
    copy_gone: bool = False  # it has left the queue, and `copy` is the last that was seen of it

    def __post_init__(self) -> None:
        copy = self.copy
        if (
            copy
            and copy.get(attr.LEAVE_IN_QUEUE) == attr.UNTIL_RELEASED
            and (status_of(copy), copy.integer("LastJobStatus"))
            == (Status.REMOVED, Status.COMPLETED)
        ):
            # Its work was done before our removal reached it, so its result stands.
            self.copy = copy.with_values({"JobStatus": str(Status.COMPLETED)})

    @property
    def copy_completed(self) -> bool:
        if self.copy is None or status_of(self.copy) != Status.COMPLETED:
            return False
        return self.copy_gone or has_ended(self.copy)

    @property
    def copy_may_run(self) -> bool:
        return self.copy is not None and not self.copy_gone and not has_ended(self.copy)

    @property
    def hold_is_mirrored(self) -> bool:
        """Whether the original is held only because its copy is, or was."""
        original, copy = self.original, self.copy
        if original is None or not original.is_true(attr.HOLD_COPIED):
            return False
        if not is_held_by_user(original):
            return True
        # `condor_hold` of the original leaves the flag as it is. In doubt, the job stays held.
        codes = ("HoldReasonCode", "LastHoldReasonCode")
        return copy is not None and _HELD_BY_USER in map(copy.integer, codes)
