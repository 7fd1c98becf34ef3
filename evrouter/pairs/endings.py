"""The ways in which a job's time with the router can end."""

from dataclasses import dataclass
from enum import StrEnum


class Outcome(StrEnum):
    """The values are the `outcome` label of metrics."""

    COMPLETED = "completed"
    FAILED = "failed"  # completed, and the route's JobFailureTest holds
    EDITED = "edited"
    UNCHANGED = "unchanged"  # an edit in place that had nothing to change
    REMOVED = "removed"
    HELD = "held"
    REFUSED = "refused"
    COPY_REMOVED = "copy_removed"
    REROUTED = "rerouted"
    TRANSLATE_FAILED = "translate_failed"
    SUBMIT_FAILED = "submit_failed"
    NOT_CLAIMED = "not_claimed"
    ABANDONED = "abandoned"  # a claim with no copy, or a copy with no claim


DONE = frozenset({Outcome.COMPLETED, Outcome.FAILED})
SUCCESSES = frozenset({Outcome.COMPLETED, Outcome.EDITED})
FAILED_COPY = frozenset({Outcome.COPY_REMOVED, Outcome.REROUTED})
# The job is tried again after these, with a cool-down.
SETBACKS = FAILED_COPY | {Outcome.TRANSLATE_FAILED, Outcome.SUBMIT_FAILED}
ROUTE_FAILURES = SETBACKS | {Outcome.FAILED}


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    reason: str = ""
    not_before: float = 0  # the job keeps its place until then
