"""The attributes that flow from a copy to its original."""

import re
from functools import lru_cache

from evrouter.classad import attributes as attr
from evrouter.classad.ad import UNDEFINED, Ad, quote
from evrouter.classad.job import Status, status_of
from evrouter.lifecycle import edits, steps
from evrouter.lifecycle.pair import Job
from evrouter.lifecycle.states import Ended, Paired, State

_LAST_MATCH = re.compile(r"lastmatchname[0-9]{1,2}$")
# A job can have any number of attributes to mirror, and a transaction must be short.
_MOST_AT_ONCE = 1000


def matched_machines(original: Ad, copy: Ad) -> dict[str, str]:
    return _differing(original, copy, set(filter(_LAST_MATCH.match, copy.entries)))


def outdated_usage(job: Job, original: Ad, copy: Ad) -> dict[str, str]:
    """What HTCondor's daemons have recorded in the copy."""
    values = _differing(original, copy, copy.entries.keys() & attr.MIRRORED)
    if "lastmatchname0" in copy.entries:
        values |= matched_machines(original, copy)
    if original.string(attr.ROUTED_TO) != str(job.pair.copy_id):
        values[attr.ROUTED_TO] = quote(str(job.pair.copy_id))
    # Beside a removed copy, the flag shows that the job was released, and that no copy failed.
    keeps_flag = status_of(original) == Status.HELD or status_of(copy) in (
        Status.HELD,
        Status.REMOVED,
    )
    if not keeps_flag and original.is_true(attr.HOLD_COPIED):
        values[attr.HOLD_COPIED] = "false"
    return _due(job.state, values)


def outdated_users_values(job: Job, original: Ad, copy: Ad) -> dict[str, str]:
    """What the job itself or a hook may have put in the copy."""
    names = set(_matching(job.settings.chirp_attributes, tuple(copy.entries)))
    names.update(name.lower() for name in job.hook_set.attrs_to_copy)
    allowed = set(filter(attr.user_may_set, names - attr.MIRRORED))
    return _due(job.state, _differing(original, copy, allowed))


def write_users_values(job: Job, original: Ad, copy: Ad) -> steps.Write | None:
    return _write(job, outdated_users_values(job, original, copy), as_owner=True)


def write_values(job: Job, original: Ad, copy: Ad) -> steps.Write | None:
    """The next write that the original needs to have all of the copy's values but its status."""
    users = write_users_values(job, original, copy)
    return users or _write(job, outdated_usage(job, original, copy))


def _write(job: Job, values: dict[str, str], *, as_owner: bool = False) -> steps.Write | None:
    if not values:
        return None
    return steps.Write(steps.Purpose.MIRROR, edits.while_ours(job, values, as_owner=as_owner))


@lru_cache(maxsize=16)  # the copies of one submission have the same names
def _matching(pattern: re.Pattern[str], names: tuple[str, ...]) -> list[str]:
    return list(filter(pattern.match, names))


def _due(state: State, values: dict[str, str]) -> dict[str, str]:
    altered = state.altered if isinstance(state, Paired | Ended) else {}
    due = [(name, value) for name, value in values.items() if altered.get(name) != value]
    return dict(due[:_MOST_AT_ONCE])


def _differing(original: Ad, copy: Ad, keys: set[str]) -> dict[str, str]:
    entries = (copy.entries.get(key) for key in keys)
    return {
        name: value
        for name, value in filter(None, entries)
        # The schedd rounds some sizes as they are set, and keeps what it was given as X_RAW.
        if value != original.get(name) and value not in (UNDEFINED, original.get(f"{name}_RAW"))
    }
