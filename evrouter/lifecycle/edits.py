"""The edits of an original: its claim, its status with the event for it, and its release."""

from collections.abc import Mapping

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, one_line, quote
from evrouter.classad.edit import Edit, Values, unchanged
from evrouter.classad.job import ACTIVE, Status, status_of
from evrouter.lifecycle import steps
from evrouter.lifecycle.pair import Claim, Job, claim_of, has_completed
from evrouter.lifecycle.steps import Purpose
from evrouter.userlog.events import Kind

_EVENTS: dict[tuple[int | None, int], Kind] = {
    (Status.IDLE, Status.RUNNING): Kind.EXECUTE,
    (Status.HELD, Status.IDLE): Kind.RELEASE,
    **{(active, Status.IDLE): Kind.EVICT for active in ACTIVE},
}


def claim(job: Job, original: Ad) -> Edit:
    """Of a job that is ours already, it only checks that it still is, and has no new copy."""
    if claim_of(original, job.settings.name) is Claim.OURS:
        return Edit(job.pair.id, {}, unchanged(original, attr.MANAGER, attr.ROUTED_TO))
    values: Values = {attr.MANAGED: '"External"', attr.MANAGER: quote(job.settings.name)}
    if "CompletionDate" not in original:
        values["CompletionDate"] = "0"  # a new copy has it, and it would take a write of its own
    return Edit(job.pair.id, values, unchanged(original))


def while_ours(job: Job, values: Mapping[str, str], *, as_owner: bool = False) -> Edit:
    """For values that are right whatever the job's status."""
    expect: Values = {attr.MANAGER: quote(job.settings.name)}
    return Edit(job.pair.id, dict(values), expect, as_owner, best_effort=True)


def release(job: Job, original: Ad, values: Values) -> Edit:
    """End the claim."""
    status = status_of(original)
    managed = "ScheddDone" if has_completed(original) and "JobStatus" not in values else "Schedd"
    return Edit(
        job.pair.id,
        values | {attr.MANAGED: quote(managed), attr.MANAGER: '""'},
        unchanged(original, attr.MANAGER),
        best_effort=True,
        destroy=status in (Status.COMPLETED, Status.REMOVED),
    )


def change_status(
    job: Job, original: Ad, status: Status, mirrored: dict[str, str] | None = None
) -> steps.Step:
    """The event comes first. After a crash the log shows whether it was written."""
    event = event_before(job, original, status, mirrored)
    return event or _set_status(job, original, status, mirrored or {})


def event_before(
    job: Job, original: Ad, status: Status, mirrored: dict[str, str] | None = None
) -> steps.Log | None:
    kind = _EVENTS.get((status_of(original), status))
    return log_once(job, original, kind, mirrored) if kind else None


def log_once(
    job: Job, original: Ad, kind: Kind, values: dict[str, str] | None = None
) -> steps.Log | None:
    has_log = job.settings.logs.event_log or "UserLog" in original or "DAGManNodesLog" in original
    return steps.Log(kind, values or {}) if has_log and last_event(job) is not kind else None


def last_event(job: Job) -> Kind | None:
    return job.state.logged.event if job.state.logged else None


def mirror_hold(job: Job, original: Ad, copy: Ad, mirrored: dict[str, str]) -> steps.Step:
    values = mirrored | _hold_values(
        original,
        copy.string("HoldReason") or "Unknown reason",
        copy.integer("HoldReasonCode") or 0,
        copy.integer("HoldReasonSubCode") or 0,
    )
    write = _set_status(job, original, Status.HELD, values | {attr.HOLD_COPIED: "true"})
    return log_once(job, original, Kind.HOLD, values) or write


def hold(job: Job, original: Ad, reason: str, code: int = 0, subcode: int = 0) -> steps.Write:
    """A hold of the router's own. It is logged afterwards, as a user's is."""
    values = _hold_values(original, one_line(reason), code, subcode)
    return _set_status(job, original, Status.HELD, values)


def status_values(job: Job, original: Ad, status: Status) -> Values:
    # The copy's own time, so that a limit on time in a state ends for both at once.
    copy = job.pair.copy
    since = copy.integer("EnteredCurrentStatus") if copy and status_of(copy) == status else None
    if copy and status_of(copy) == Status.REMOVED and status == Status.RUNNING:
        since = copy.integer("JobCurrentStartDate")
    values: Values = {"JobStatus": str(status), "EnteredCurrentStatus": str(since or int(job.now))}
    return values | {attr.HOLD_COPIED: "false"} if original.is_true(attr.HOLD_COPIED) else values


def _hold_values(original: Ad, reason: str, code: int, subcode: int) -> dict[str, str]:
    return {
        "HoldReason": quote(reason),
        "HoldReasonCode": str(code),
        "HoldReasonSubCode": str(subcode),
        "NumSystemHolds": str((original.integer("NumSystemHolds") or 0) + 1),
    }


def _set_status(job: Job, original: Ad, status: Status, more: dict[str, str]) -> steps.Write:
    values = status_values(job, original, status) | more
    edit = Edit(job.pair.id, values, unchanged(original, attr.MANAGER), best_effort=True)
    return steps.Write(Purpose.STATUS, edit)
