"""Carry out an ending: stop the copy, clean up, put the original right, and release it."""

import math

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, one_line, quote
from evrouter.classad.clock import Until
from evrouter.classad.edit import Edit, Values, unchanged
from evrouter.classad.job import JobId, Status, has_ended, status_of
from evrouter.lifecycle import edits, steps, take_back
from evrouter.lifecycle.mirror import matched_machines, write_values
from evrouter.lifecycle.pair import (
    Claim,
    Job,
    claim_of,
    has_completed,
    is_released,
    stays_when_removed,
)
from evrouter.lifecycle.states import (
    DONE,
    FAILED_COPY,
    RETRIED,
    Declined,
    Edited,
    Ended,
    Ending,
    Outcome,
)
from evrouter.lifecycle.steps import Purpose
from evrouter.routes.plan import MOST_DOUBLINGS, failed_routes
from evrouter.userlog.events import Kind

# Keeps the schedd from adding its own event to the final one that we have written.
_NO_ABORT_EVENT: Values = {"JobAbortEventLogged": "1"}


def next_step(job: Job, state: Ended) -> steps.Step:
    pair, ending = job.pair, state.ending
    original, copy_id, copy = pair.original, pair.copy_id, pair.copy
    if copy is None and (cleanup := job.cleanup):
        return cleanup
    if job.now < ending.not_before:
        return steps.Rest(Until(ending.not_before))
    claim = original and claim_of(original, job.settings.name)
    ours = original if claim is Claim.OURS else None
    if ours and ending.outcome is Outcome.HELD and copy and status_of(copy) == Status.COMPLETED:
        return steps.Reopen()  # the copy finished before the hold reached it, and its work stands
    step: steps.Step | None = None
    if ours and ending.outcome in DONE and has_completed(ours):
        step = edits.log_once(job, ours, Kind.TERMINATE)
    if copy_id and copy:
        step = step or _end_copy(job, ending, copy_id, copy, ours)
    if ours:
        step = step or _release_original(job, ending, ours)
    elif original and claim is Claim.FREE and isinstance(state, Edited | Declined):
        step = step or _after_no_claim(job, ending, original)
    # A removed job need not wait for its copy to stop, but it counts against MaxJobs until then.
    return step or (steps.AwaitExit(copy_id) if copy_id and pair.copy_may_run else steps.Forget())


def remove_if_unchanged(copy_id: JobId, copy: Ad, reason: str) -> steps.Write:
    """For a job that may run again. A copy that completes meanwhile stays, with its result."""
    values: Values = {attr.LEAVE_IN_QUEUE: attr.UNTIL_RELEASED}
    edit = Edit(copy_id, values, {"JobStatus": copy.get("JobStatus")}, remove_reason=reason)
    return steps.Write(Purpose.REMOVE_COPY, edit)


def release_copy(copy_id: JobId, copy: Ad) -> Edit:
    return Edit(copy_id, {attr.LEAVE_IN_QUEUE: "false"}, destroy=has_ended(copy))


def failure_is_over(original: Ad) -> Values:
    """Deletes what an earlier try left, which would be taken for the reason of a later ending."""
    return {name: None for name in (attr.REASON, attr.RETRY_AFTER) if name in original}


def _end_copy(
    job: Job, ending: Ending, copy_id: JobId, copy: Ad, ours: Ad | None
) -> steps.Step | None:
    pair, cleanup = job.pair, job.cleanup
    if not pair.copy_gone and ending.outcome not in DONE and status_of(copy) != Status.REMOVED:
        reason = f"the job router has ended the job: {ending.outcome}"
        if ending.outcome is Outcome.HELD and ours:
            # The event first: the copy's schedd may be down until the user releases the job.
            return _log_hold(job, ours) or remove_if_unchanged(copy_id, copy, reason)
        # Kept in the queue, so that the hook still has its input after a crash.
        values: Values = {attr.LEAVE_IN_QUEUE: "true" if cleanup else attr.UNTIL_FINALIZED}
        return steps.Write(Purpose.REMOVE_COPY, Edit(copy_id, values, remove_reason=reason))
    # A job that could run again waits until its copy has stopped.
    if pair.copy_may_run and pair.original and status_of(pair.original) != Status.REMOVED:
        return (_log_hold(job, ours) if ours else None) or steps.AwaitExit(copy_id)
    # The copy's last figures come as it stops, and policy must see them before the next try.
    goes_on = ours and ending.outcome not in DONE and status_of(ours) != Status.REMOVED
    if step := (write_values(job, ours, copy) if ours and goes_on else None) or cleanup:
        return step
    is_kept = not is_released(copy) if ending.outcome in DONE else stays_when_removed(copy)
    if is_kept and not pair.copy_gone:
        return steps.Write(Purpose.RELEASE_COPY, release_copy(copy_id, copy))
    return None


def _release_original(job: Job, ending: Ending, original: Ad) -> steps.Step:
    status, event = status_of(original), None
    is_retried = ending.outcome in RETRIED and status != Status.REMOVED
    values = _failure_record(job, ending, original) if is_retried else failure_is_over(original)
    if ending.outcome is Outcome.TAKEN_BACK:
        values |= take_back.record(job)
    undoes_hold = job.pair.hold_is_mirrored and job.settings.release_on_hold
    if status == Status.REMOVED or ending.outcome in DONE:
        # The schedd writes no abort event for a claimed job.
        last = Kind.TERMINATE if has_completed(original) else Kind.ABORT
        event = edits.log_once(job, original, last) if status == Status.REMOVED else None
        values |= _NO_ABORT_EVENT
    elif status == Status.HELD and not undoes_hold:
        event = _log_hold(job, original)
    elif ending.outcome is Outcome.REFUSED:
        return edits.hold(job, original, ending.reason)
    elif status != Status.IDLE:
        event = edits.event_before(job, original, Status.IDLE)
        values |= edits.status_values(job, original, Status.IDLE)
    elif original.is_true(attr.HOLD_COPIED):
        values[attr.HOLD_COPIED] = "false"
    return event or steps.Write(Purpose.RELEASE, edits.release(job, original, values))


def _after_no_claim(job: Job, ending: Ending, original: Ad) -> steps.Step | None:
    is_idle = status_of(original) == Status.IDLE
    if ending.outcome is Outcome.REFUSED:
        return edits.hold(job, original, ending.reason) if is_idle else _log_hold(job, original)
    if not is_idle or ending.outcome not in RETRIED:
        return None
    values = _failure_record(job, ending, original)
    edit = Edit(job.pair.id, values, unchanged(original), best_effort=True)
    if isinstance(job.state, Declined):
        edit = edits.release(job, original, values)  # the job looks as if it had been claimed
    return steps.Write(Purpose.RECORD_FAILURE, edit)


def _failure_record(job: Job, ending: Ending, original: Ad) -> Values:
    """What a job remembers of a failed try: why, where, and how long to cool down."""
    settings, route, copy = job.settings, job.state.route, job.pair.copy
    failures = max(original.integer(attr.FAILURES) or 0, 0) + 1
    # The first failed copy is most often bad luck, and its job goes out again at once.
    doublings = failures - (2 if ending.outcome in FAILED_COPY else 1)
    wait = settings.cool_down * 2 ** min(doublings, MOST_DOUBLINGS) if doublings >= 0 else 0
    values: Values = {
        attr.FAILURES: str(failures),
        attr.REASON: quote(one_line(f"route {route}: {ending.reason}")),
        attr.RETRY_AFTER: str(math.ceil(job.now + wait) if wait else 0),
    }
    if ending.outcome is Outcome.REROUTED:
        values[attr.RERUNS] = str(max(original.integer(attr.RERUNS) or 0, 0) + 1)
    if copy and ending.outcome in FAILED_COPY:
        routes = [route, *failed_routes(original)][: settings.history_length]
        values |= {f"{attr.LAST_ROUTE}{age}": quote(name) for age, name in enumerate(routes)}
        values |= matched_machines(original, copy)
    return values


def _log_hold(job: Job, original: Ad) -> steps.Log | None:
    if status_of(original) != Status.HELD or job.pair.hold_is_mirrored:
        return None
    return edits.log_once(job, original, Kind.HOLD)
