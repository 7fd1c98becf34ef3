"""Change an original's status, with the event that goes with it."""

from evrouter.ads.ad import Ad, quote
from evrouter.ads.edit import Edit, Values
from evrouter.ads.encoding import one_line
from evrouter.ads.job import Status
from evrouter.pairs import attributes as attr
from evrouter.pairs import steps
from evrouter.pairs.claiming import unchanged
from evrouter.pairs.pair import status_of
from evrouter.pairs.situation import Situation
from evrouter.userlog.events import Kind

_ACTIVE = (Status.RUNNING, Status.TRANSFERRING_OUTPUT, Status.SUSPENDED)
_EVENTS: dict[tuple[int | None, int], Kind] = {
    (Status.IDLE, Status.RUNNING): Kind.EXECUTE,
    (Status.HELD, Status.IDLE): Kind.RELEASE,
    **{(active, Status.IDLE): Kind.EVICT for active in _ACTIVE},
}


def log_once(
    now: Situation, original: Ad, kind: Kind, values: dict[str, str] | None = None
) -> steps.Log | None:
    has_log = "UserLog" in original or "DAGManNodesLog" in original
    return steps.Log(kind, values or {}) if has_log and now.memory.logged is not kind else None


def change(
    now: Situation, original: Ad, status: Status, mirrored: dict[str, str] | None = None
) -> steps.Step:
    """The event comes first. After a crash the log shows whether it was written."""
    edit = _set(now, original, status, mirrored or {})
    return event_before(now, original, status, mirrored) or edit


def event_before(
    now: Situation, original: Ad, status: Status, mirrored: dict[str, str] | None = None
) -> steps.Log | None:
    kind = _EVENTS.get((status_of(original), status))
    return log_once(now, original, kind, mirrored) if kind else None


def mirror_hold(now: Situation, original: Ad, copy: Ad, mirrored: dict[str, str]) -> steps.Step:
    values = mirrored | _hold_values(
        original,
        copy.string("HoldReason") or "Unknown reason",
        copy.integer("HoldReasonCode") or 0,
        copy.integer("HoldReasonSubCode") or 0,
    )
    edit = _set(now, original, Status.HELD, values | {attr.HOLD_COPIED: "true"})
    return log_once(now, original, Kind.HOLD, values) or edit


def hold(now: Situation, original: Ad, reason: str, code: int = 0, subcode: int = 0) -> steps.Edit:
    """A hold of the router's own. It is logged afterwards, as a user's is."""
    values = _hold_values(original, one_line(reason), code, subcode)
    return _set(now, original, Status.HELD, values)


def values_for(now: Situation, original: Ad, status: Status) -> Values:
    # The copy's own time, so that a limit on time in a state ends for both at once.
    copy = now.pair.copy
    since = copy.integer("EnteredCurrentStatus") if copy and status_of(copy) == status else None
    values: Values = {"JobStatus": str(status), "EnteredCurrentStatus": str(since or int(now.now))}
    return values | {attr.HOLD_COPIED: "false"} if original.is_true(attr.HOLD_COPIED) else values


def _hold_values(original: Ad, reason: str, code: int, subcode: int) -> dict[str, str]:
    return {
        "HoldReason": quote(reason),
        "HoldReasonCode": str(code),
        "HoldReasonSubCode": str(subcode),
        "NumSystemHolds": str((original.integer("NumSystemHolds") or 0) + 1),
    }


def _set(now: Situation, original: Ad, status: Status, more: dict[str, str]) -> steps.Edit:
    values = values_for(now, original, status) | more
    edit = Edit(now.pair.job, values, unchanged(original, attr.MANAGER), best_effort=True)
    return steps.Edit(steps.Purpose.STATUS, edit)
