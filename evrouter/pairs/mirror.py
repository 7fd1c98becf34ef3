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
# Each value is a call to the schedd, and a job can have thousands of attributes to mirror.
_MOST_AT_ONCE = 30


def matched_machines(original: Ad, copy: Ad) -> dict[str, str]:
    return _differing(original, copy, set(filter(_LAST_MATCH.match, copy.entries)))


def outdated_values(now: Situation, original: Ad, copy: Ad) -> dict[str, str]:
    names = copy.entries.keys() & _ALWAYS
    names.update(filter(now.settings.chirp_attributes.match, copy.entries))
    names.update(name.lower() for name in now.hooks.attrs_to_copy if may_set(name))
    values = _differing(original, copy, names)
    if "lastmatchname0" in copy.entries:
        values |= matched_machines(original, copy)
    if original.string(attr.ROUTED_TO) != str(now.pair.copy_id):
        values[attr.ROUTED_TO] = quote(str(now.pair.copy_id))
    held = Status.HELD in (status_of(original), status_of(copy))
    if not held and original.is_true(attr.HOLD_COPIED):
        values[attr.HOLD_COPIED] = "false"
    due = [name for name, value in values.items() if now.memory.altered.get(name) != value]
    if len(due) > _MOST_AT_ONCE:
        due.sort(key=lambda name: (name != attr.ROUTED_TO, name.lower() not in _ALWAYS, name))
    return {name: values[name] for name in due[:_MOST_AT_ONCE]}


def _differing(original: Ad, copy: Ad, keys: set[str]) -> dict[str, str]:
    entries = (copy.entries.get(key) for key in keys)
    return {
        name: value
        for name, value in filter(None, entries)
        # The schedd rounds some sizes as they are set, and keeps what it was given as X_RAW.
        if value != original.get(name) and value not in (UNDEFINED, original.get(f"{name}_RAW"))
    }
