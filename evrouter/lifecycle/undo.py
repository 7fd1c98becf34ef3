"""What an edit in place has changed, and how to give that back."""

import itertools
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from evrouter.classad import attributes as attr
from evrouter.classad.ad import UNDEFINED, Ad
from evrouter.classad.edit import Edit, ValueChange, Values, unchanged
from evrouter.classad.job import JobId, Status, status_of
from evrouter.classad.parsing import is_same


class PastEdit(NamedTuple):
    number: int  # a later edit has a higher one
    route: str
    version: int  # of the route's text
    time: float
    before: Values
    after: Values

    @property
    def changes(self) -> list[ValueChange]:
        return [(name, self.before[name], value) for name, value in self.after.items()]


class Left(StrEnum):
    """Why a job's edits are not undone."""

    STARTED = "started"
    ROUTED = "routed"  # its copy has the edited values
    CHANGED = "changed"
    REFUSED = "refused"


class Undoing(NamedTuple):
    edit: Edit  # it has no values if the job is as it was already
    edits: list[PastEdit]  # those that it settles
    rest: Left | None = None  # why earlier ones stay


def undo(job: JobId, ad: Ad, edits: Sequence[PastEdit]) -> Undoing | Left:
    """`edits` are oldest first. They are taken back from the latest, as far as the job allows."""
    values, settled, then = Values(), list[PastEdit](), ad
    last_start = ad.integer("JobCurrentStartDate") or 0
    for past in reversed(edits):
        if _has(then, past.after):
            if last_start >= int(past.time):
                break
            values |= past.before
            then = then.with_values({n: value or UNDEFINED for n, value in past.before.items()})
        elif not _has(then, past.before):  # or else a crash came first, or it has been undone
            break
        settled.append(past)
    if len(settled) == len(edits) and not values:
        return Undoing(Edit(job, {}), settled)
    if last_start >= int(edits[-1].time) or status_of(ad) not in (Status.IDLE, Status.HELD):
        return Left.STARTED
    if ad.string(attr.MANAGED) == "External":
        return Left.ROUTED
    if not values:
        return Left.CHANGED
    rest = Left.STARTED if last_start >= int(edits[0].time) else Left.CHANGED
    edit = Edit(job, values, unchanged(ad, *values))
    return Undoing(edit, settled, rest if len(settled) < len(edits) else None)


def shortened(edits: Sequence[PastEdit], most: int) -> list[PastEdit]:
    """For a route that edits a job for ever. Old edits by one version of it are merged."""
    kept = list(edits)
    while len(kept) > most:
        pairs = enumerate(itertools.pairwise(kept))
        at = next((n for n, (old, new) in pairs if _continues(old, new)), None)
        if at is None:
            del kept[0]
            continue
        old, new = kept[at : at + 2]
        kept[at : at + 2] = [
            old._replace(before=new.before | old.before, after=old.after | new.after)
        ]
    return kept


def _continues(old: PastEdit, new: PastEdit) -> bool:
    shared = old.after.keys() & new.before.keys()
    return old.version == new.version and all(old.after[n] == new.before[n] for n in shared)


def _has(ad: Ad, values: Values) -> bool:
    # The schedd rounds some sizes as they are set, and keeps what it was given as X_RAW.
    return all(
        is_same(ad.get(name), value) or (value is not None and ad.get(f"{name}_RAW") == value)
        for name, value in values.items()
    )
