"""Turn finished job ads into a submit description that gives exactly those ads.

The bindings cannot submit a ClassAd, and the submit language adds defaults and expands macros.
"""

import re
from collections.abc import Hashable, Sequence

from evrouter.ads.ad import UNDEFINED, Ad
from evrouter.ads.edit import fits_an_edit
from evrouter.ads.encoding import encode
from evrouter.ads.job import Status
from evrouter.ads.syntax import ATTRIBUTE_NAME
from evrouter.errors import EvrouterError
from evrouter.pairs.attributes import INCOMPLETE
from evrouter.schedd import calls

# What the submit language adds unless told otherwise.
_SUBMIT_DEFAULTS = """
    Arguments Cmd CommittedSlotTime CommittedSuspensionTime CommittedTime CumulativeRemoteSysCpu
    CumulativeRemoteUserCpu CumulativeSlotTime CumulativeSuspensionTime CurrentHosts DiskUsage
    Environment Err ExecutableSize ExitBySignal ExitStatus FileSystemDomain ImageSize In Iwd
    JobLeaseDuration JobNotification JobPrio JobSubmitMethod LastSuspensionTime MaxHosts MinHosts
    NumCkpts NumJobCompletions NumJobStarts NumRestarts NumSystemHolds Out Rank RemoteSysCpu
    RemoteUserCpu RemoteWallClockTime RequestCpus RequestDisk RequestMemory Requirements
    ShouldTransferFiles TotalSuspensions TransferErr TransferIn TransferInputSizeMB TransferOut
    WhenToTransferOutput
""".split()  # noqa: SIM905
# The schedd keeps these in the cluster ad, or acts on them once for a whole cluster.
_ONE_PER_CLUSTER = ("jobuniverse", "jobsetname", "projectname", "x509userproxy", "jobstatus")
_PARALLEL_UNIVERSE = "11"

# The submit language reads `$$` as text, and any other `$` before a bracket as a macro.
_DOLLARS = re.compile(r"\$\$|\$(?=[A-Za-z0-9_]*\()")
# It turns `$(DOLLAR)` into `$` until none is left, so nothing stands for that text.
_UNWRITABLE = re.compile(r"\$\(DOLLAR", re.IGNORECASE)
# It also starts again after each macro, which takes quadratic time.
_MAX_DOLLARS = 1000
# The separator of item data, and bytes that the bindings cannot take in a `str`.
_NEEDS_ENVIRONMENT = re.compile("[\x1f\udc80-\udcff]")


class UnfitAdError(EvrouterError):
    """No schedd could store this ad."""


class NewCopy:
    def __init__(self, ad: Ad, spool: bool = False, proxy: bytes | None = None) -> None:
        self.ad, self.spool, self.proxy = ad, spool, proxy
        values = [value for _, value in ad.entries.values()]
        self.size = sum(map(len, values))
        self.has_late_values = any(_is_late(value) for value in values if "$" in value)


def sharing_key(copy: NewCopy) -> Hashable | None:
    """Copies with equal keys can go into one cluster. None is for one that must go alone."""
    entries = copy.ad.entries
    parallel = copy.ad.get("JobUniverse") == _PARALLEL_UNIVERSE
    if copy.spool or copy.has_late_values or parallel or "wantparallelscheduling" in entries:
        return None
    return frozenset(entries), tuple(entries.get(name) for name in _ONE_PER_CLUSTER)


def submit_call(address: calls.Address, copies: Sequence[NewCopy]) -> calls.Submit:
    """`copies` must have one sharing key."""
    first = copies[0]
    description = {"universe": "vanilla", "executable": "/bin/sh"}
    description |= {f"MY.{name}": UNDEFINED for name in _SUBMIT_DEFAULTS if name not in first.ad}
    # The first column keeps a job's text from the start of a line, and makes the separator count.
    items = [{"row": "0"} for _ in copies]
    environment: dict[bytes, bytes] = {}
    late_values = {}
    others = [copy.ad.entries for copy in copies[1:]]
    for number, (key, entry) in enumerate(first.ad.entries.items()):
        name, value = entry
        if not ATTRIBUTE_NAME.fullmatch(name):
            raise UnfitAdError(f"{name!r} is not a valid attribute name")
        if any(entries[key][1] != value for entries in others):
            description[f"MY.{name}"] = f"$(column{number})"
            for item, copy in zip(items, copies, strict=True):
                item[f"column{number}"] = _escape(name, copy.ad.entries[key][1], environment)
        elif _is_late(value):
            if not fits_an_edit(value):
                raise UnfitAdError(f"{name} has both $(DOLLAR) and bytes that are not UTF-8")
            late_values[name] = value
            description[f"MY.{name}"] = UNDEFINED
        else:
            description[f"MY.{name}"] = _escape(name, value, environment)
    if first.spool:
        # Folders among the input files are listed relative to this.
        description["initialdir"] = _escape("Iwd", first.ad.string("Iwd") or "/", environment)
    elif late_values:
        description |= {"MY.JobStatus": str(Status.HELD), f"MY.{INCOMPLETE}": "true"}
    return calls.Submit(
        address, description, items, environment, late_values, first.spool, first.proxy
    )


def _is_late(value: str) -> bool:
    return value.count("$") > _MAX_DOLLARS or _UNWRITABLE.search(value) is not None


def _escape(name: str, value: str, environment: dict[bytes, bytes]) -> str:
    if "\n" in value or "\r" in value or "\0" in value:
        raise UnfitAdError(f"the value of {name} has a line break or a null byte")
    if "$" in value:
        value = _DOLLARS.sub(lambda found: "$$" if found[0] == "$$" else "$(DOLLAR)", value)
    # A final backslash would join the next line of the description to this one.
    if _NEEDS_ENVIRONMENT.search(value) or value.rstrip().endswith("\\"):
        variable = f"EVROUTER_VALUE_{len(environment)}"
        environment[variable.encode()] = encode(value)
        return f"$ENV({variable})"
    return value
