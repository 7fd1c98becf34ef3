"""What each of a job's events says."""

from collections.abc import Callable
from enum import IntEnum

from evrouter.userlog.attributes import Attributes, Field
from evrouter.userlog.layout import Event
from evrouter.userlog.resources import add_resources

_INT_MAX = 2**31 - 1
_UNKNOWN_SIGNAL = -1


class Kind(IntEnum):
    """HTCondor's event numbers."""

    EXECUTE = 1
    EVICT = 4
    TERMINATE = 5
    ABORT = 9
    HOLD = 12
    RELEASE = 13


FINAL_EVENTS = frozenset({Kind.TERMINATE, Kind.ABORT})


def event_of(kind: Kind, ad: Attributes) -> Event:
    return _EVENTS[kind][1](ad)


def name_of(kind: Kind) -> str:
    """As in `TriggerEventTypeName`."""
    return _EVENTS[kind][0]


def _amount(ad: Attributes, name: str) -> int:
    return max(ad.integer(name) or 0, 0)


def _duration(seconds: int) -> str:
    minutes, seconds = divmod(min(seconds, _INT_MAX), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    return f"{days} {hours:02d}:{minutes:02d}:{seconds:02d}"


def _add_figures(event: Event, ad: Attributes, *spans: str) -> Event:
    """Add CPU time and bytes. The ad has one set of figures, which serves every span."""
    user, system = _amount(ad, "RemoteUserCpu"), _amount(ad, "RemoteSysCpu")
    usage = {
        "Remote": f"Usr {_duration(user)}, Sys {_duration(system)}",
        "Local": f"Usr {_duration(0)}, Sys {_duration(0)}",
    }
    traffic = {"Sent": _amount(ad, "BytesSent"), "Received": _amount(ad, "BytesRecvd")}
    for span in spans:
        for place, cpu in usage.items():
            event.lines.append(f"\t{cpu}  -  {span} {place} Usage")
            event.fields[f"{span}{place}Usage"] = cpu
    for span in spans:
        for direction, count in traffic.items():
            event.lines.append(f"{count}  -  {span} Bytes {direction} By Job")
            event.fields[f"{span.removeprefix('Run')}{direction}Bytes"] = float(count)
    return event


def _execute(ad: Attributes) -> Event:
    host = ad.line("RoutedToJobId")
    return Event(
        Kind.EXECUTE, "ExecuteEvent", [f"Job executing on host: {host}"], {"ExecuteHost": host}
    )


def _evict(ad: Attributes) -> Event:
    flags = ("Checkpointed", "TerminatedAndRequeued", "TerminatedNormally")
    lines = ["Job was evicted.", "(0) CPU times"]
    return _add_figures(
        Event(Kind.EVICT, "JobEvictedEvent", lines, dict.fromkeys(flags, False)), ad, "Run"
    )


def _terminate(ad: Attributes) -> Event:
    code = None if ad.integer("ExitBySignal") else ad.integer("ExitCode")
    fields: dict[str, Field]
    if code is not None:
        lines = [f"(1) Normal termination (return value {code})"]
        fields = {"TerminatedNormally": True, "ReturnValue": code}
    else:
        # An unknown outcome also comes here, so that DAGMan does not take it for a success.
        signal = ad.integer("ExitSignal") or _UNKNOWN_SIGNAL
        lines = [f"(0) Abnormal termination (signal {signal})", "(0) No core file"]
        fields = {"TerminatedNormally": False, "TerminatedBySignal": signal}
    event = Event(Kind.TERMINATE, "JobTerminatedEvent", ["Job terminated.", *lines], fields)
    return add_resources(_add_figures(event, ad, "Run", "Total"), ad)


def _abort(ad: Attributes) -> Event:
    reason = ad.line("RemoveReason") or "Reason unspecified"
    return Event(Kind.ABORT, "JobAbortedEvent", ["Job was aborted.", reason], {"Reason": reason})


def _hold(ad: Attributes) -> Event:
    reason = ad.line("HoldReason") or "Reason unspecified"
    code = ad.integer("HoldReasonCode") or 0
    subcode = ad.integer("HoldReasonSubCode") or 0
    return Event(
        Kind.HOLD,
        "JobHeldEvent",
        ["Job was held.", reason, f"Code {code} Subcode {subcode}"],
        {"HoldReason": reason, "HoldReasonCode": code, "HoldReasonSubCode": subcode},
    )


def _release(_: Attributes) -> Event:
    reason = "The routed copy is no longer held"
    return Event(
        Kind.RELEASE, "JobReleasedEvent", ["Job was released.", reason], {"Reason": reason}
    )


_EVENTS: dict[Kind, tuple[str, Callable[[Attributes], Event]]] = {
    Kind.EXECUTE: ("ULOG_EXECUTE", _execute),
    Kind.EVICT: ("ULOG_JOB_EVICTED", _evict),
    Kind.TERMINATE: ("ULOG_JOB_TERMINATED", _terminate),
    Kind.ABORT: ("ULOG_JOB_ABORTED", _abort),
    Kind.HOLD: ("ULOG_JOB_HELD", _hold),
    Kind.RELEASE: ("ULOG_JOB_RELEASED", _release),
}
