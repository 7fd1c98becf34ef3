"""A change to a queue, as data, and the schedd's answer to it."""

from enum import Enum, auto

import msgspec

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad
from evrouter.classad.job import JobId, Status, status_of

# By attribute. None is "absent": to write it deletes, and to expect it also accepts `undefined`.
Values = dict[str, str | None]
# An attribute, with its values before and after.
ValueChange = tuple[str, str | None, str | None]


class Edit(msgspec.Struct):
    """All of `values` are written or none, and only if the job still has those in `expect`."""

    job: JobId
    values: Values
    expect: Values = {}
    # For values that a user or a hook chose, which must not get the daemon's rights.
    as_owner: bool = False
    # A value that the schedd refuses is left out, and the others are written.
    best_effort: bool = False
    # Afterwards, have the finished job leave the queue, or remove the job with this reason.
    destroy: bool = False
    remove_reason: str | None = None


class NewCopy(msgspec.Struct):
    """A copy to submit for `user`, as the schedd knows them."""

    ad: Ad
    user: str
    # Copies with equal keys are of one submission and one route. None asks for a cluster alone.
    cluster_key: tuple[int, str] | None = None
    # If the original is in the same schedd: this edit, with RoutedToJobId, joins the transaction.
    link: Edit | None = None


class Verdict(Enum):
    DONE = auto()
    CONFLICT = auto()  # an expected value had changed
    NO_SUCH_JOB = auto()
    REFUSED = auto()


class Answer(msgspec.Struct, frozen=True, array_like=True):
    verdict: Verdict
    refusal: str = ""  # in the schedd's words; with DONE, of a value that was left out
    copy: JobId | None = None


def flush(job: JobId) -> Edit:
    """Changes nothing, but as a durable write it makes the schedd flush its queue log."""
    return Edit(job, {"EvrouterFlush": None})


def unchanged(ad: Ad, *more: str) -> Values:
    """What to expect, so as not to undo a hold, a removal or a claim that we have yet to see."""
    # A user's hold of a job that is held already changes only the code.
    hold = ["HoldReasonCode"] if status_of(ad) == Status.HELD else []
    return {name: ad.get(name) for name in (attr.MANAGED, "JobStatus", *hold, *more)}
