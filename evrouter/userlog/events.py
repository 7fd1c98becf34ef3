"""A job's events as text, XML or JSON, in the layouts that HTCondor's log reader accepts."""

import functools
import html
import json
import math
import re
import time
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.job import JobId

_Field = bool | int | float | str

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
_MAX_TEXT = 8000
_INT_MAX = 2**31 - 1
_UNKNOWN_SIGNAL = -1

_attribute = functools.cache(Expression)


class Kind(IntEnum):
    """HTCondor's event numbers."""

    EXECUTE = 1
    EVICT = 4
    TERMINATE = 5
    ABORT = 9
    HOLD = 12
    RELEASE = 13


FINAL_EVENTS = frozenset({Kind.TERMINATE, Kind.ABORT})


class Format(IntEnum):
    TEXT = 0
    XML = 1
    JSON = 2


class Attributes(NamedTuple):
    """A job's attributes, evaluated as they are asked for."""

    ad: Ad
    evaluator: Evaluator

    def string(self, name: str) -> str:
        """Empty if the value is no string."""
        value = self.evaluator.scalar(_attribute(name), self.ad)
        return value if isinstance(value, str) else ""

    def integer(self, name: str) -> int | None:
        """Truncated, if the value is a number or a boolean."""
        value = self.evaluator.scalar(_attribute(name), self.ad)
        return int(value) if isinstance(value, int | float) and math.isfinite(value) else None


class _Event(NamedTuple):
    type_name: str
    lines: list[str]
    """The body in a text log."""
    fields: dict[str, _Field]
    """The body in an XML or JSON log."""


def render(kind: Kind, job: JobId, ad: Attributes, now: float, log_format: Format) -> bytes:
    """One whole event, stamped with `now` in local time."""
    event = _EVENTS[kind](ad)
    clock = time.localtime(now)
    if log_format is Format.TEXT:
        stamp = time.strftime("%Y-%m-%d %H:%M:%S", clock)
        header = f"{kind:03d} ({job.cluster:03d}.{job.proc:03d}.000) {stamp} "
        text = header + "\n\t".join(event.lines) + "\n...\n"
    else:
        fields: dict[str, _Field] = {
            "MyType": event.type_name,
            "EventTypeNumber": int(kind),
            "Cluster": job.cluster,
            "Proc": job.proc,
            "Subproc": 0,
            "EventTime": time.strftime("%Y-%m-%dT%H:%M:%S", clock),
            **event.fields,
        }
        text = _xml(fields) if log_format is Format.XML else _json(fields)
    # The Python bindings lose an event that is not UTF-8.
    return text.encode(errors="replace")


def _one_line(ad: Attributes, name: str) -> str:
    """A line break would let the job's text end the event and begin another."""
    return _CONTROL_CHARACTER.sub(" ", ad.string(name)[:_MAX_TEXT].replace("\n", "|"))


def _amount(ad: Attributes, name: str) -> int:
    return max(ad.integer(name) or 0, 0)


def _duration(seconds: int) -> str:
    minutes, seconds = divmod(min(seconds, _INT_MAX), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    return f"{days} {hours:02d}:{minutes:02d}:{seconds:02d}"


def _add_figures(event: _Event, ad: Attributes, *spans: str) -> _Event:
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


def _execute(ad: Attributes) -> _Event:
    host = _one_line(ad, "RoutedToJobId")
    return _Event("ExecuteEvent", [f"Job executing on host: {host}"], {"ExecuteHost": host})


def _evict(ad: Attributes) -> _Event:
    flags = ("Checkpointed", "TerminatedAndRequeued", "TerminatedNormally")
    lines = ["Job was evicted.", "(0) CPU times"]
    return _add_figures(_Event("JobEvictedEvent", lines, dict.fromkeys(flags, False)), ad, "Run")


def _terminate(ad: Attributes) -> _Event:
    code = None if ad.integer("ExitBySignal") else ad.integer("ExitCode")
    fields: dict[str, _Field]
    if code is not None:
        lines = [f"(1) Normal termination (return value {code})"]
        fields = {"TerminatedNormally": True, "ReturnValue": code}
    else:
        # An unknown outcome also comes here, so that DAGMan does not take it for a success.
        signal = ad.integer("ExitSignal") or _UNKNOWN_SIGNAL
        lines = [f"(0) Abnormal termination (signal {signal})", "(0) No core file"]
        fields = {"TerminatedNormally": False, "TerminatedBySignal": signal}
    event = _Event("JobTerminatedEvent", ["Job terminated.", *lines], fields)
    return _add_figures(event, ad, "Run", "Total")


def _abort(ad: Attributes) -> _Event:
    reason = _one_line(ad, "RemoveReason") or "Reason unspecified"
    return _Event("JobAbortedEvent", ["Job was aborted.", reason], {"Reason": reason})


def _hold(ad: Attributes) -> _Event:
    reason = _one_line(ad, "HoldReason") or "Reason unspecified"
    code = ad.integer("HoldReasonCode") or 0
    subcode = ad.integer("HoldReasonSubCode") or 0
    return _Event(
        "JobHeldEvent",
        ["Job was held.", reason, f"Code {code} Subcode {subcode}"],
        {"HoldReason": reason, "HoldReasonCode": code, "HoldReasonSubCode": subcode},
    )


def _release(_: Attributes) -> _Event:
    reason = "The routed copy is no longer held"
    return _Event("JobReleasedEvent", ["Job was released.", reason], {"Reason": reason})


_EVENTS: dict[Kind, Callable[[Attributes], _Event]] = {
    Kind.EXECUTE: _execute,
    Kind.EVICT: _evict,
    Kind.TERMINATE: _terminate,
    Kind.ABORT: _abort,
    Kind.HOLD: _hold,
    Kind.RELEASE: _release,
}


def _json(fields: dict[str, _Field]) -> str:
    # One field a line: that is HTCondor's layout, and the one that `written` scans.
    return json.dumps(fields, indent=2, ensure_ascii=False) + "\n"


def _xml(fields: dict[str, _Field]) -> str:
    lines = [f'    <a n="{name}">{_xml_value(value)}</a>\n' for name, value in fields.items()]
    return f"<c>\n{''.join(lines)}</c>\n"


def _xml_value(value: _Field) -> str:
    match value:
        case bool():
            return '<b v="t"/>' if value else '<b v="f"/>'
        case int():
            return f"<i>{value}</i>"
        case float():
            return f"<r>{value}</r>"
        case str():
            # HTCondor's reader also expands C escapes.
            escaped = html.escape(value, quote=False).replace("\\", "\\\\")
            return f"<s>{escaped}</s>"
