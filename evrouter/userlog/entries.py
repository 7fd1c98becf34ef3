"""Which of a job's logs get an event, and in which format."""

import os

import msgspec

from evrouter.classad.job import JobId
from evrouter.userlog.events import Attributes, Format, Kind, render


class Entry(msgspec.Struct, frozen=True):
    """One event for one file, as plain data that can be sent to a worker."""

    path: bytes
    text: bytes
    job: JobId
    kind: Kind
    sync: bool = False
    once: bool = False
    """The event may have been written before a crash, so look for it first."""


def entries_for(kind: Kind, job: JobId, ad: Attributes, now: float, *, once: bool) -> list[Entry]:
    """The event for the job's user log and for its DAG's nodes log, where it has them."""
    user_log, nodes_log = _path(ad, "UserLog"), _path(ad, "DAGManNodesLog")
    if not user_log and not nodes_log:
        return []
    log_format = _format(ad)
    entries = []
    if user_log:
        text = render(kind, job, ad, now, log_format)
        entries.append(Entry(user_log, text, job, kind, sync=user_log == nodes_log, once=once))
    if nodes_log and nodes_log != user_log:
        mask = ad.string("DAGManNodesMask").replace(",", " ").split()
        if not mask or str(kind.value) in mask:
            # The format must be the one that the schedd uses for the other events in the file.
            nodes_format = Format.TEXT if mask and log_format is Format.XML else log_format
            text = render(kind, job, ad, now, nodes_format)
            entries.append(Entry(nodes_log, text, job, kind, sync=True, once=once))
    return entries


def _path(ad: Attributes, attribute: str) -> bytes | None:
    name = ad.string(attribute)
    if name in ("", os.devnull):
        return None
    return os.path.join(ad.string("Iwd"), name).encode("utf-8", "surrogateescape")


def _format(ad: Attributes) -> Format:
    bits = ad.integer("UserLogUseXML") or 0
    return Format.JSON if bits & Format.JSON else Format(bits & Format.XML)
