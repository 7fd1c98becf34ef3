"""The attributes that flow from a copy back to its original."""

import re

from evrouter.ads.ad import UNDEFINED, Ad, quote
from evrouter.ads.job import Status
from evrouter.pairs import attributes as attr
from evrouter.pairs.foreign_values import may_set
from evrouter.pairs.pair import status_of
from evrouter.pairs.situation import Situation

_ALWAYS = frozenset(
    """
    BytesSent BytesRecvd CompletionDate JobRunCount JobStartDate JobCurrentStartDate
    JobCurrentStartExecutingDate JobLastStartDate ShadowBday ExitBySignal ExitSignal ExitCode
    ExitReason JobCoreDumped RemoteSysCpu RemoteUserCpu RemoteWallClockTime LastRemoteWallClockTime
    CpusUsage NumCkpts NumJobStarts NumJobReconnects NumShadowExceptions NumShadowStarts
    NumJobMatches NumRestarts ImageSize MemoryUsage ResidentSetSize ProportionalSetSizeKb DiskUsage
    ScratchDirFileCount SpooledOutputFiles CpusProvisioned DiskProvisioned MemoryProvisioned
    """.lower().split()
)
_LAST_MATCH = re.compile(r"lastmatchname[0-9]{1,2}$")
# A job can have any number of attributes to mirror, and a transaction must be short.
_MOST_AT_ONCE = 1000


def matched_machines(original: Ad, copy: Ad) -> dict[str, str]:
    return _differing(original, copy, set(filter(_LAST_MATCH.match, copy.entries)))


def outdated_usage(now: Situation, original: Ad, copy: Ad) -> dict[str, str]:
    """What HTCondor's daemons have recorded in the copy."""
    values = _differing(original, copy, copy.entries.keys() & _ALWAYS)
    if "lastmatchname0" in copy.entries:
        values |= matched_machines(original, copy)
    if original.string(attr.ROUTED_TO) != str(now.pair.copy_id):
        values[attr.ROUTED_TO] = quote(str(now.pair.copy_id))
    held = Status.HELD in (status_of(original), status_of(copy))
    if not held and original.is_true(attr.HOLD_COPIED):
        values[attr.HOLD_COPIED] = "false"
    return _due(now, values)


def outdated_users_values(now: Situation, original: Ad, copy: Ad) -> dict[str, str]:
    """What the job itself or a hook may have put in the copy."""
    names = set(filter(now.settings.chirp_attributes.match, copy.entries))
    names.update(name.lower() for name in now.hooks.attrs_to_copy)
    return _due(now, _differing(original, copy, set(filter(may_set, names - _ALWAYS))))


def _due(now: Situation, values: dict[str, str]) -> dict[str, str]:
    due = [(name, value) for name, value in values.items() if now.memory.altered.get(name) != value]
    return dict(due[:_MOST_AT_ONCE])


def _differing(original: Ad, copy: Ad, keys: set[str]) -> dict[str, str]:
    entries = (copy.entries.get(key) for key in keys)
    return {
        name: value
        for name, value in filter(None, entries)
        # The schedd rounds some sizes as they are set, and keeps what it was given as X_RAW.
        if value != original.get(name) and value not in (UNDEFINED, original.get(f"{name}_RAW"))
    }
