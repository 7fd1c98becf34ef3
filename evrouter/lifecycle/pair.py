"""An original and its copy as they are now, and what their attributes mean."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad
from evrouter.classad.job import (
    ACTIVE,
    HELD_BY_USER,
    JobId,
    Status,
    has_ended,
    is_spooling,
    owner_of,
    status_of,
)
from evrouter.classad.parsing import canonical
from evrouter.config.hooks import Hook, HookSet, HookType
from evrouter.lifecycle import steps
from evrouter.lifecycle.states import Edited, Ended, State, Stopping
from evrouter.routes.configuration import Context


class Claim(Enum):
    FREE = auto()
    OURS = auto()
    FOREIGN = auto()


def claim_of(ad: Ad, router: str) -> Claim:
    if ad.get(attr.MANAGED) != '"External"':
        return Claim.FREE
    return Claim.OURS if ad.string(attr.MANAGER) == router else Claim.FOREIGN


def is_released(copy: Ad) -> bool:
    """Whether a router has told the schedd that the copy may leave the queue."""
    return (copy.get(attr.LEAVE_IN_QUEUE) or "").lower() == "false"


def stays_when_removed(copy: Ad) -> bool:
    value = (copy.get(attr.LEAVE_IN_QUEUE) or "")[:1000]  # a longer one is none of ours
    return copy.is_true(attr.LEAVE_IN_QUEUE) or canonical(value) in map(
        canonical, (attr.UNTIL_CLEANED_UP, attr.UNTIL_RELEASED)
    )


def has_completed(original: Ad) -> bool:
    """Also true of a job that was removed in the moment after it completed."""
    removed = status_of(original) == Status.REMOVED
    return original.integer("LastJobStatus" if removed else "JobStatus") == Status.COMPLETED


def is_held_by_user(ad: Ad) -> bool:
    return ad.integer("HoldReasonCode") == HELD_BY_USER


def is_released_by_user(original: Ad) -> bool:
    """Whether `condor_release` has ended a hold that came from the copy."""
    # It deletes the code, which a router's own release does not.
    if "HoldReasonCode" in original:
        return False
    return status_of(original) == Status.IDLE and original.is_true(attr.HOLD_COPIED)


def is_being_made(copy: Ad) -> bool:
    """Whether a copy is held until its files, or its last values, have arrived."""
    return is_spooling(copy) or (status_of(copy) == Status.HELD and copy.is_true(attr.INCOMPLETE))


def is_sandboxed(copy: Ad) -> bool:
    return copy.is_defined("SUBMIT_Iwd")


def leaves_by_itself(copy: Ad) -> bool:
    """A finished copy that has been released goes with its history intact."""
    return status_of(copy) == Status.COMPLETED and is_released(copy)


def belongs(copy_id: JobId, copy: Ad, original: Ad, router: str, *, at_start: bool) -> bool:
    # Anyone can submit a job that names another's as its original.
    if owner_of(copy) != owner_of(original):
        return False
    if status_of(copy) != Status.REMOVED and not leaves_by_itself(copy):
        return True
    # A copy on its way out may be left from an earlier try, unless we know of no such try.
    claimed = claim_of(original, router) is Claim.OURS
    return at_start and claimed and original.string(attr.ROUTED_TO) == str(copy_id)


@dataclass(slots=True)
class Pair:
    id: JobId
    original: Ad | None
    copy_id: JobId | None = None
    copy: Ad | None = None
    copy_gone: bool = False  # it has left the queue, and `copy` is the last that was seen of it
    owed_cleanup: str | None = None  # the keyword of a translate hook that has had no cleanup yet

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
    def either(self) -> Ad:
        """For what the two have in common, such as the owner."""
        return self.original or self.copy or Ad()

    @property
    def copy_completed(self) -> bool:
        if self.copy is None or status_of(self.copy) != Status.COMPLETED:
            return False
        return self.copy_gone or has_ended(self.copy)

    @property
    def copy_may_run(self) -> bool:
        return self.copy is not None and not self.copy_gone and not has_ended(self.copy)

    @property
    def has_result(self) -> bool:
        """Whether the result is safe in the original, whatever becomes of the copy."""
        original, copy = self.original, self.copy
        if original is None or self.copy_may_run:
            return False
        if status_of(original) != Status.COMPLETED or original.is_true(attr.FINALIZED):
            return original.is_true(attr.FINALIZED)
        # The stock router marks an original completed before it finalizes the copy.
        awaits_finalize = copy and status_of(copy) == Status.COMPLETED and not is_released(copy)
        return not awaits_finalize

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
        return copy is not None and HELD_BY_USER in map(copy.integer, codes)


class PairStatus(StrEnum):
    """In one word, for people and for the limit on idle jobs. The `state` label of metrics."""

    SUBMITTING = "submitting"
    IDLE = "idle"
    RUNNING = "running"
    HELD = "held"
    FINISHING = "finishing"
    LEAVING = "leaving"
    EDITED = "edited"  # in place, within the last polling period


COUNTS_AS_IDLE = {PairStatus.SUBMITTING, PairStatus.IDLE, PairStatus.HELD, PairStatus.EDITED}
_OF_COPY: dict[int | None, PairStatus] = {
    **dict.fromkeys(ACTIVE, PairStatus.RUNNING),
    Status.HELD: PairStatus.HELD,
    Status.COMPLETED: PairStatus.FINISHING,
    Status.REMOVED: PairStatus.LEAVING,
}


def pair_status(pair: Pair, state: State) -> PairStatus:
    if isinstance(state, Edited):
        return PairStatus.EDITED
    if pair.copy is None or pair.copy_gone:
        return PairStatus.LEAVING if isinstance(state, Ended) else PairStatus.SUBMITTING
    # After an ending, an idle copy counts against MaxIdleJobs until it has really been removed.
    return _OF_COPY.get(status_of(pair.copy), PairStatus.IDLE)


class Job:
    """Everything that one decision rests on."""

    __slots__ = ("context", "now", "pair", "settings", "state")

    def __init__(self, pair: Pair, state: State, context: Context) -> None:
        self.pair, self.state, self.context = pair, state, context
        self.settings, self.now = context.settings, context.now

    @property
    def hook_set(self) -> HookSet:
        return self.settings.hooks.of_job(self.pair.either, self.context.evaluator)

    def hook(self, kind: HookType) -> Hook | None:
        return self.hook_set.hooks.get(kind)

    @property
    def cleanup(self) -> steps.Cleanup | None:
        """The step for the cleanup that is due, if one is."""
        if keyword := self.pair.owed_cleanup:
            return steps.Cleanup(self.settings.hooks.get(keyword, HookType.CLEANUP))
        hook = isinstance(self.state, Stopping) and self.pair.copy and self.hook(HookType.CLEANUP)
        return steps.Cleanup(hook) if hook else None
