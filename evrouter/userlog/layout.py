"""An event as text, XML or JSON, in the layouts that HTCondor's log reader accepts."""

import html
import json
import time
from typing import NamedTuple

from evrouter.classad.ad import quote
from evrouter.classad.job import JobId
from evrouter.config.user_logs import AS_CLASSAD, Options
from evrouter.userlog.attributes import Field

NO_JOB = JobId(-1, -1)
_INFORMATION = 28


class Event(NamedTuple):
    number: int
    type_name: str
    lines: list[str]
    """The body in a text log."""
    fields: dict[str, Field]
    """The body in an XML or JSON log."""


def render(event: Event, job: JobId, now: float, options: Options) -> bytes:
    if options & AS_CLASSAD:
        return _as_classad(_fields(event, job, now, options), options)
    return _as_text(event.number, job, now, options, "\n\t".join(event.lines))


def render_information(
    trigger: Event, name: str, values: dict[str, Field], job: JobId, now: float, options: Options
) -> bytes:
    """The job ad information event that follows `trigger`, which HTCondor calls `name`."""
    cause: dict[str, Field] = {
        "TriggerEventTypeNumber": int(trigger.number),
        "TriggerEventTypeName": name,
    }
    event = Event(_INFORMATION, trigger.type_name, [], trigger.fields | values | cause)
    fields = _fields(event, job, now, options)
    if options & AS_CLASSAD:
        return _as_classad(fields | {"MyType": "JobAdInformationEvent"}, options)
    lines = "".join([f"\n{key} = {literal(value)}" for key, value in fields.items()])
    return _as_text(_INFORMATION, job, now, options, f"Job ad information event triggered.{lines}")


def literal(value: Field) -> str:
    return quote(value) if isinstance(value, str) else str(value).lower()


def _fields(event: Event, job: JobId, now: float, options: Options) -> dict[str, Field]:
    identity: dict[str, Field] = {
        "MyType": event.type_name,
        "EventTypeNumber": int(event.number),
        **({} if job == NO_JOB else {"Cluster": job.cluster, "Proc": job.proc, "Subproc": 0}),
        "EventTime": _stamp("%Y-%m-%dT%H:%M:%S", now, options, with_fraction=True),
    }
    # A job chooses some of the names, and must not make its event another job's.
    others = {name.lower(): (name, value) for name, value in event.fields.items()}
    for name in identity:
        others.pop(name.lower(), None)
    return identity | dict(others.values())


def _stamp(layout: str, now: float, options: Options, *, with_fraction: bool) -> str:
    fraction = f".{int(now % 1 * 1000):03d}" if with_fraction else ""
    if Options.UTC in options:
        return f"{time.strftime(layout, time.gmtime(now))}{fraction}Z"
    return time.strftime(layout, time.localtime(now)) + fraction


def _as_text(number: int, job: JobId, now: float, options: Options, body: str) -> bytes:
    layout = "%Y-%m-%d %H:%M:%S" if Options.ISO_DATE in options else "%m/%d %H:%M:%S"
    stamp = _stamp(layout, now, options, with_fraction=Options.SUB_SECOND in options)
    job_id = f"{job.cluster:03d}.{job.proc:03d}.{min(job.proc, 0):03d}"
    return _encode(f"{number:03d} ({job_id}) {stamp} {body}\n...\n")


def _as_classad(fields: dict[str, Field], options: Options) -> bytes:
    return _encode(_json(fields) if Options.JSON in options else _xml(fields))


def _encode(text: str) -> bytes:
    """The Python bindings lose an event that is not UTF-8."""
    return text.encode(errors="replace")


def _json(fields: dict[str, Field]) -> str:
    # One field a line: that is HTCondor's layout, and the one that `written` scans.
    return json.dumps(fields, indent=2, ensure_ascii=False) + "\n"


def _xml(fields: dict[str, Field]) -> str:
    lines = [f'    <a n="{name}">{_xml_value(value)}</a>\n' for name, value in fields.items()]
    return f"<c>\n{''.join(lines)}</c>\n"


def _xml_value(value: Field) -> str:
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
