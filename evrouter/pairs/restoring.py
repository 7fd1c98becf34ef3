"""The original's part of an ending: its last event, its status, and the end of the claim."""

from evrouter.ads.ad import Ad
from evrouter.ads.edit import Edit, Values
from evrouter.ads.job import Status
from evrouter.pairs import attributes as attr
from evrouter.pairs import claiming, status, steps
from evrouter.pairs.endings import DONE, SETBACKS, Ending, Outcome
from evrouter.pairs.memory import Chore, Stage
from evrouter.pairs.pair import Claim, status_of
from evrouter.pairs.setbacks import setback_record
from evrouter.pairs.situation import Situation
from evrouter.pairs.steps import Purpose
from evrouter.userlog.events import Kind

# Keeps the schedd from adding its own event to the final one that we have written.
_NO_ABORT_EVENT: Values = {"JobAbortEventLogged": "1"}


def next_step(now: Situation, ending: Ending, original: Ad, claim: Claim) -> steps.Step | None:
    if claim is Claim.OURS:
        return _give_back(now, ending, original)
    if claim is Claim.FOREIGN or now.memory.stage is not Stage.CHOSEN:
        return None
    # It was never claimed: it was to be edited in place, or its copy was refused.
    if status_of(original) != Status.IDLE:
        return log_hold(now, original) if ending.outcome is Outcome.REFUSED else None
    if ending.outcome in SETBACKS and Chore.RECORD not in now.memory.chores_done:
        values = setback_record(now, ending, original)
        edit = Edit(now.pair.job, values, claiming.unchanged(original), best_effort=True)
        edit = edit if now.memory.in_place else claiming.give_back(now, original, values)
        return steps.Edit(Purpose.RECORD, edit)
    return status.hold(now, original, ending.reason) if ending.outcome is Outcome.REFUSED else None


def log_completion(now: Situation, original: Ad) -> steps.Step | None:
    return status.log_once(now, original, Kind.TERMINATE) if _completed(original) else None


def log_hold(now: Situation, original: Ad) -> steps.Log | None:
    if status_of(original) != Status.HELD or now.pair.hold_is_mirrored:
        return None
    return status.log_once(now, original, Kind.HOLD)


def _completed(original: Ad) -> bool:
    """Also true of a job that was removed in the moment after it completed."""
    removed = status_of(original) == Status.REMOVED
    return original.integer("LastJobStatus" if removed else "JobStatus") == Status.COMPLETED


def _give_back(now: Situation, ending: Ending, original: Ad) -> steps.Step:
    current, event = status_of(original), None
    values = setback_record(now, ending, original) if ending.outcome in SETBACKS else {}
    if current == Status.REMOVED or ending.outcome in DONE:
        # The schedd writes no abort event for a claimed job.
        last = Kind.TERMINATE if _completed(original) else Kind.ABORT
        event = status.log_once(now, original, last) if current == Status.REMOVED else None
        values = _NO_ABORT_EVENT
    elif current == Status.HELD and not (
        now.pair.hold_is_mirrored and now.settings.release_on_hold
    ):
        event = log_hold(now, original)
    elif ending.outcome is Outcome.REFUSED:
        return status.hold(now, original, ending.reason)
    elif current != Status.IDLE:
        event = status.event_before(now, original, Status.IDLE)
        values |= status.values_for(now, original, Status.IDLE)
    elif original.is_true(attr.HOLD_COPIED):
        values[attr.HOLD_COPIED] = "false"
    return event or steps.Edit(Purpose.GIVE_BACK, claiming.give_back(now, original, values))
