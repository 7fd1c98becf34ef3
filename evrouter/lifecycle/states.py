"""The states of a job. They hold what its ads do not say, and a crash may lose them at any time."""

from enum import StrEnum
from typing import NamedTuple

import msgspec

from evrouter.classad.ad import Fingerprint
from evrouter.classad.edit import Values
from evrouter.routes.final_ad import Translation
from evrouter.userlog.events import Kind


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
    TAKEN_BACK = "taken_back"
    TRANSLATE_FAILED = "translate_failed"
    SUBMIT_FAILED = "submit_failed"
    NOT_CLAIMED = "not_claimed"
    ABANDONED = "abandoned"  # a claim with no copy, or a copy with no claim


DONE = frozenset({Outcome.COMPLETED, Outcome.FAILED})
SUCCESSES = frozenset({Outcome.COMPLETED, Outcome.EDITED})
FAILED_COPY = frozenset({Outcome.COPY_REMOVED, Outcome.REROUTED})
# The job is tried again after these, with a cool-down.
RETRIED = FAILED_COPY | {Outcome.TRANSLATE_FAILED, Outcome.SUBMIT_FAILED}
ROUTE_FAILURES = RETRIED | {Outcome.FAILED}
# The route has left the job as it was.
UNUSED = frozenset({Outcome.UNCHANGED, Outcome.NOT_CLAIMED})


class Ending(NamedTuple):
    outcome: Outcome
    reason: str = ""
    not_before: float = 0  # the job counts against its route's limits until then


class Logged(NamedTuple):
    """What this process has written to the original's logs."""

    event: Kind | None = None  # for the change of status that is under way, or the last one
    has_worked: bool = False


class State(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    route: str = ""
    logged: Logged | None = None  # None: an earlier process may have written any event


class Unrouted(State, frozen=True):
    """The router has done nothing with the job. It has a route if a copy names it at start."""


class Routing(State, frozen=True):
    """The route is yet to be applied."""

    since: float
    basis: Fingerprint  # the values that made the route match
    table: int  # the serial number of the table in which it did
    translation: Translation | None = None


class Editing(Routing, frozen=True):
    """The job is to be edited in place."""


class Chosen(Routing, frozen=True):
    """The job is to be claimed."""


class Claimed(Routing, frozen=True):
    """The job is to get its copy."""


class Paired(State, frozen=True):
    """The job is claimed, and should have a copy."""

    marks: str = ""  # in place of EvrouterInherited, for a copy that has none
    # Mirrored values that the schedd stored in another form, which must not be written for ever.
    altered: Values = {}


class Submitted(Paired, frozen=True):
    """This process made the copy."""


class Adopted(Paired, frozen=True):
    """The copy was found in the queue, and its submit may have been cut short."""


class Finalized(Paired, frozen=True):
    """The finalize hook has run, and the copy's output has been fetched."""


class FinalizeFailed(Paired, frozen=True):
    """The original is to be held, with its finished copy."""

    reason: str = ""


class Ended(State, frozen=True):
    ending: Ending
    altered: Values = {}  # as in Paired


class Edited(Ended, frozen=True):
    """An edit in place is over. If it failed, that is yet to be recorded in the job."""


class Declined(Ended, frozen=True):
    """The job was never claimed. If its submit failed, that is yet to be recorded in it."""


class Stopping(Ended, frozen=True):
    """The copy is to be stopped, and the cleanup hook is to run."""


class Releasing(Ended, frozen=True):
    """The copy and the original are to be released to their schedds."""


UNROUTED = Unrouted()
