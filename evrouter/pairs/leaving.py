"""Carry out an ending: stop the copy, clean up, put the original right, and give it back."""

from evrouter.ads.ad import Ad
from evrouter.ads.edit import Edit, Values
from evrouter.ads.job import JobId, Status
from evrouter.config.hooks import HookType
from evrouter.pairs import attributes as attr
from evrouter.pairs import restoring, steps
from evrouter.pairs.endings import DONE, Ending, Outcome
from evrouter.pairs.memory import Chore, Stage
from evrouter.pairs.pair import (
    Claim,
    claim_of,
    has_ended,
    is_released,
    status_of,
    stays_when_removed,
)
from evrouter.pairs.situation import Situation
from evrouter.pairs.steps import Purpose


def next_step(now: Situation, ending: Ending) -> steps.Step:
    pair, original = now.pair, now.pair.original
    claim = claim_of(original, now.settings.name) if original else Claim.FREE
    if now.now < ending.not_before:
        return steps.Rest(ending.not_before)
    ours = original if claim is Claim.OURS else None
    if ours and ending.outcome is Outcome.HELD and _finished_in_time(now):
        return steps.Reopen()
    if ours and ending.outcome in DONE and (step := restoring.log_completion(now, ours)):
        return step
    if (
        pair.copy_id
        and pair.copy
        and (step := _end_copy(now, ending, pair.copy_id, pair.copy, ours))
    ):
        return step
    if original and (step := restoring.next_step(now, ending, original, claim)):
        return step
    # A removed job need not wait for its copy to stop, but its place on the route must.
    return steps.AwaitExit(pair.copy_id) if pair.copy_id and pair.copy_may_run else steps.Forget()


def remove_if_unchanged(copy_id: JobId, copy: Ad, reason: str) -> steps.Edit:
    """For a job that may run again. A copy that completes meanwhile stays, with its result."""
    values: Values = {attr.LEAVE_IN_QUEUE: attr.UNTIL_RELEASED}
    edit = Edit(copy_id, values, {"JobStatus": copy.get("JobStatus")}, remove_reason=reason)
    return steps.Edit(Purpose.REMOVE_COPY, edit)


def _finished_in_time(now: Situation) -> bool:
    """The copy completed before the hold reached it, and its work must not be thrown away."""
    return now.pair.copy is not None and status_of(now.pair.copy) == Status.COMPLETED


def _end_copy(
    now: Situation, ending: Ending, copy_id: JobId, copy: Ad, claimed: Ad | None
) -> steps.Step | None:
    pair, memory = now.pair, now.memory
    cleanup_is_due = (
        memory.stage >= Stage.CLAIMED
        and Chore.CLEANUP not in memory.chores_done
        and HookType.CLEANUP in now.hooks.hooks
    )
    if not pair.copy_gone and ending.outcome not in DONE and status_of(copy) != Status.REMOVED:
        reason = f"the job router has ended the job: {ending.outcome}"
        if ending.outcome is Outcome.HELD and claimed:
            return remove_if_unchanged(copy_id, copy, reason)
        # Kept in the queue, so that the hook still has its input after a crash.
        values: Values = {attr.LEAVE_IN_QUEUE: "true" if cleanup_is_due else attr.UNTIL_FINALIZED}
        return steps.Edit(Purpose.REMOVE_COPY, Edit(copy_id, values, remove_reason=reason))
    # A job that could run again waits until its copy has stopped.
    if pair.copy_may_run and pair.original and status_of(pair.original) != Status.REMOVED:
        hold_event = claimed and restoring.log_hold(now, claimed)
        return hold_event or steps.AwaitExit(copy_id)
    if cleanup_is_due:
        return steps.Cleanup()
    is_kept = not is_released(copy) if ending.outcome in DONE else stays_when_removed(copy)
    if is_kept and not pair.copy_gone:
        return steps.Edit(Purpose.RELEASE_COPY, release(copy_id, copy))
    return None


def release(copy_id: JobId, copy: Ad) -> Edit:
    return Edit(copy_id, {attr.LEAVE_IN_QUEUE: "false"}, destroy=has_ended(copy))
