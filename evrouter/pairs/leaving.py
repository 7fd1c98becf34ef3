"""Carry out an ending: stop the copy, clean up, put the original right, and give it back."""

from evrouter.ads.ad import Ad
from evrouter.ads.edit import EditStage
from evrouter.ads.expression import Expression
from evrouter.ads.job import JobId, Status
from evrouter.config.hooks import HookType
from evrouter.pairs import attributes as attr
from evrouter.pairs import claiming, status, steps
from evrouter.pairs.endings import DONE, SETBACKS, Ending, Outcome
from evrouter.pairs.memory import Chore, Stage
from evrouter.pairs.pair import Claim, claim_of, is_released, status_of
from evrouter.pairs.setbacks import setback_record
from evrouter.pairs.situation import Situation
from evrouter.pairs.steps import Purpose
from evrouter.userlog.events import Kind

_ABORT_LOGGED = "JobAbortEventLogged"
_STAYS_IN_QUEUE = Expression(attr.LEAVE_IN_QUEUE)


def next_step(now: Situation, ending: Ending) -> steps.Step:
    pair, original = now.pair, now.pair.original
    claim = claim_of(original, now.settings.name) if original else Claim.FREE
    if now.now < ending.not_before and (claim is Claim.HALF or now.memory.in_place):
        return steps.Rest(ending.not_before)
    step: steps.Step | None = None
    if original and claim is Claim.OURS and ending.outcome in DONE:
        step = status.log_once(now, original, Kind.TERMINATE) if _completed(original) else None
    if not step and pair.copy_id and pair.copy:
        step = _end_copy(now, ending, pair.copy_id, pair.copy)
    if not step and original:
        if claim in (Claim.OURS, Claim.HALF):
            step = _end_claim(now, ending, original, half_claimed=claim is Claim.HALF)
        elif now.memory.in_place and status_of(original) == Status.IDLE:
            step = _record(now, ending, original) or _refuse(now, ending, original)
        elif now.memory.in_place and ending.outcome is Outcome.REFUSED:
            step = _log_hold(now, original)
    return step or steps.Forget()


def _completed(original: Ad) -> bool:
    """Also true of a job that was removed in the moment after it completed."""
    removed = status_of(original) == Status.REMOVED
    return original.integer("LastJobStatus" if removed else "JobStatus") == Status.COMPLETED


def _end_copy(now: Situation, ending: Ending, copy_id: JobId, copy: Ad) -> steps.Step | None:
    pair, memory = now.pair, now.memory
    cleanup_is_due = (
        memory.stage >= Stage.CLAIMED
        and Chore.CLEANUP not in memory.chores_done
        and HookType.CLEANUP in now.hooks.hooks
    )
    kept = copy.is_true(attr.LEAVE_IN_QUEUE)
    if not pair.copy_gone and ending.outcome not in DONE and status_of(copy) != Status.REMOVED:
        # Kept in the queue, so that the hook still has its input after a crash.
        if cleanup_is_due and not kept:
            return steps.Edit(
                Purpose.KEEP_COPY, copy_id, [EditStage({attr.LEAVE_IN_QUEUE: "true"})]
            )
        return steps.RemoveCopy(copy_id, f"the job router has ended the job: {ending.outcome}")
    # A job that could run again waits until its copy has stopped.
    if pair.copy_may_run and pair.original and status_of(pair.original) != Status.REMOVED:
        return steps.AwaitExit(copy_id, of_copy=True)
    if cleanup_is_due:
        return steps.Cleanup()
    if not pair.copy_gone and (kept or (ending.outcome in DONE and not is_released(copy))):
        release = [EditStage({attr.LEAVE_IN_QUEUE: "false"})]
        return steps.Edit(Purpose.RELEASE_COPY, copy_id, release)
    return None


def _end_claim(now: Situation, ending: Ending, original: Ad, *, half_claimed: bool) -> steps.Step:
    step: steps.Step | None
    if status_of(original) == Status.REMOVED:
        step = _abort(now, original)
    elif half_claimed:
        # It may be running here, so its status is not ours to change.
        step = _log_hold(now, original)
    elif ending.outcome in DONE:
        # It stays queued until the schedd's next periodic pass, and DAGMan may remove it by then.
        step = _no_abort_event(now, original)
    else:
        step = _record(now, ending, original) or _restore_status(now, ending, original)
    return step or claiming.give_back(now, original, half_claimed=half_claimed)


def _abort(now: Situation, original: Ad) -> steps.Step | None:
    """The schedd writes no abort event for a claimed job, unless it is forced out."""
    if not _completed(original) and not _STAYS_IN_QUEUE.holds(original):
        if Chore.EXPEL in now.memory.chores_done:
            return steps.AwaitExit(now.pair.job, of_copy=False)
        return steps.RemoveOriginal(original.string("RemoveReason") or "removed", force=True)
    if not _completed(original) and (log := status.log_once(now, original, Kind.ABORT)):
        return log
    if _completed(original) and (log := status.log_once(now, original, Kind.TERMINATE)):
        return log
    return _no_abort_event(now, original)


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


def _log_hold(now: Situation, original: Ad) -> steps.Step | None:
    if status_of(original) != Status.HELD or now.pair.hold_is_mirrored:
        return None
    return status.log_once(now, original, Kind.HOLD)


def _restore_status(now: Situation, ending: Ending, original: Ad) -> steps.Step | None:
    current = status_of(original)
    if current == Status.HELD and not (now.pair.hold_is_mirrored and now.settings.release_on_hold):
        return _log_hold(now, original)
    if current != Status.IDLE:
        return status.change(now, original, Status.IDLE)
    if original.is_true(attr.HOLD_COPIED):
        return steps.Edit(Purpose.MIRROR, now.pair.job, [EditStage({attr.HOLD_COPIED: "false"})])
    return _refuse(now, ending, original)
