"""The original's part of an ending: its last event, its status, and the end of the claim."""

from evrouter.ads.ad import Ad
from evrouter.ads.edit import EditStage
from evrouter.ads.expression import Expression
from evrouter.ads.job import Status
from evrouter.pairs import attributes as attr
from evrouter.pairs import claiming, status, steps
from evrouter.pairs.endings import DONE, SETBACKS, Ending, Outcome
from evrouter.pairs.memory import Chore
from evrouter.pairs.pair import Claim, status_of
from evrouter.pairs.setbacks import setback_record
from evrouter.pairs.situation import Situation
from evrouter.pairs.steps import Purpose
from evrouter.userlog.events import Kind

_ABORT_LOGGED = "JobAbortEventLogged"
_STAYS_IN_QUEUE = Expression(attr.LEAVE_IN_QUEUE)


def next_step(now: Situation, ending: Ending, original: Ad, claim: Claim) -> steps.Step | None:
    if claim in (Claim.OURS, Claim.HALF):
        half_claimed = claim is Claim.HALF
        step = _before_giving_back(now, ending, original, half_claimed=half_claimed)
        return step or claiming.give_back(now, original, half_claimed=half_claimed)
    if not now.memory.in_place:
        return None
    if status_of(original) == Status.IDLE:
        return _record(now, ending, original) or _refuse(now, ending, original)
    return log_hold(now, original) if ending.outcome is Outcome.REFUSED else None


def log_completion(now: Situation, original: Ad) -> steps.Step | None:
    return status.log_once(now, original, Kind.TERMINATE) if _completed(original) else None


def log_hold(now: Situation, original: Ad) -> steps.Step | None:
    if status_of(original) != Status.HELD or now.pair.hold_is_mirrored:
        return None
    return status.log_once(now, original, Kind.HOLD)


def _before_giving_back(
    now: Situation, ending: Ending, original: Ad, *, half_claimed: bool
) -> steps.Step | None:
    if status_of(original) == Status.REMOVED:
        return _see_out(now, original)
    if half_claimed:
        # It may be running here, so its status is not ours to change.
        return log_hold(now, original)
    if ending.outcome in DONE:
        # It stays queued until the schedd's next periodic pass, and DAGMan may remove it by then.
        return _no_abort_event(now, original)
    return _record(now, ending, original) or _restore_status(now, ending, original)


def _completed(original: Ad) -> bool:
    """Also true of a job that was removed in the moment after it completed."""
    removed = status_of(original) == Status.REMOVED
    return original.integer("LastJobStatus" if removed else "JobStatus") == Status.COMPLETED


def _see_out(now: Situation, original: Ad) -> steps.Step | None:
    """The schedd writes no abort event for a claimed job, unless it is forced out."""
    if _completed(original):
        return log_completion(now, original) or _no_abort_event(now, original)
    if _STAYS_IN_QUEUE.holds(original):
        return status.log_once(now, original, Kind.ABORT) or _no_abort_event(now, original)
    if now.memory.looks_until_expelled_again:
        return steps.AwaitExit(now.pair.job, of_copy=False)
    return steps.RemoveOriginal(original.string("RemoveReason") or "removed", force=True)


def _no_abort_event(now: Situation, original: Ad) -> steps.Step | None:
    """Keep the schedd from adding its own event to the final one that we have written."""
    if original.is_true(_ABORT_LOGGED) or _ABORT_LOGGED in now.memory.altered:
        return None
    return steps.Edit(Purpose.MIRROR, now.pair.job, [EditStage({_ABORT_LOGGED: "1"})])


def _record(now: Situation, ending: Ending, original: Ad) -> steps.Step | None:
    if ending.outcome not in SETBACKS or Chore.RECORD in now.memory.chores_done:
        return None
    return steps.Edit(Purpose.RECORD, now.pair.job, setback_record(now, ending, original))


def _refuse(now: Situation, ending: Ending, original: Ad) -> steps.Step | None:
    return status.hold(now, original, ending.reason) if ending.outcome is Outcome.REFUSED else None


def _restore_status(now: Situation, ending: Ending, original: Ad) -> steps.Step | None:
    current = status_of(original)
    if current == Status.HELD and not (now.pair.hold_is_mirrored and now.settings.release_on_hold):
        return log_hold(now, original)
    if current != Status.IDLE:
        return status.change(now, original, Status.IDLE)
    if original.is_true(attr.HOLD_COPIED):
        return steps.Edit(Purpose.MIRROR, now.pair.job, [EditStage({attr.HOLD_COPIED: "false"})])
    return _refuse(now, ending, original)
