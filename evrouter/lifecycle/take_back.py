"""Return a job to its schedd when its copy has been idle for longer than `TakeBackAfter`."""

import math

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, quote
from evrouter.classad.edit import Edit, Values, unchanged
from evrouter.classad.job import HELD_BY_USER, JobId, Status, status_of
from evrouter.lifecycle import steps
from evrouter.lifecycle.pair import Job
from evrouter.routes.route import GRID_UNIVERSE

_REASON = "the job router is taking the job back: its copy has been idle for too long"


def due_at(job: Job, copy: Ad) -> float:
    route = job.context.table.route(job.state.route)
    if not (route and route.take_back_after and status_of(copy) == Status.IDLE):
        return math.inf
    # A copy that has been handed on to another system can run there while it looks idle.
    if copy.integer("JobUniverse") == GRID_UNIVERSE or copy.string(attr.MANAGED) == "External":
        return math.inf
    # One that has run may have left a checkpoint in its spool.
    if (copy.integer("JobCurrentStartDate") or 0) >= (copy.integer("QDate") or 1):
        return math.inf
    return (copy.integer("EnteredCurrentStatus") or 0) + route.take_back_after


def stop_copy(job: Job, copy_id: JobId, copy: Ad) -> steps.Write:
    """A removal cannot depend on the copy being idle still, so a hold that does comes first.

    No periodic expression releases a hold with this code.
    """
    values: Values = {
        "JobStatus": str(Status.HELD),
        "HoldReason": quote(_REASON),
        "HoldReasonCode": str(HELD_BY_USER),
        attr.TAKEN_BACK_AT: str(int(job.now)),
        attr.LEAVE_IN_QUEUE: attr.UNTIL_RELEASED,  # or it could leave before we have seen why
    }
    expect = unchanged(copy, "EnteredCurrentStatus")
    return steps.Write(
        steps.Purpose.REMOVE_COPY, Edit(copy_id, values, expect, remove_reason=_REASON)
    )


def has_begun(copy: Ad) -> bool:
    return attr.TAKEN_BACK_AT in copy and status_of(copy) in (Status.HELD, Status.REMOVED)


def record(job: Job) -> Values:
    """What keeps the original off the route for a while."""
    return {attr.TAKEN_BACK_FROM: quote(job.state.route), attr.TAKEN_BACK_AT: str(int(job.now))}
