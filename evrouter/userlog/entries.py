"""Which logs get a job's event, and in which format."""

import os
from collections.abc import Sequence

import msgspec

from evrouter.classad.job import JobId
from evrouter.config.macro_functions import split_list
from evrouter.config.user_logs import AS_CLASSAD, LogSettings, Options
from evrouter.userlog.attributes import Attributes
from evrouter.userlog.events import Kind, event_of, name_of
from evrouter.userlog.layout import render, render_information


class Entry(msgspec.Struct, frozen=True):
    """One event for one file, as plain data that can be sent to a worker."""

    path: bytes
    text: bytes
    job: JobId
    kind: Kind
    sync: bool = False
    once: bool = False
    """The event may have been written before a crash, so look for it first."""
    is_event_log: bool = False


def entries_for(
    kind: Kind, job: JobId, ad: Attributes, now: float, settings: LogSettings, *, once: bool
) -> list[Entry]:
    """The event for `EVENT_LOG`, the job's user log and its DAG's nodes log, where they exist."""
    user_log, nodes_log = _path(ad, "UserLog"), _path(ad, "DAGManNodesLog")
    event, entries = event_of(kind, ad), []

    def add(path: bytes, options: Options, names: Sequence[str], **more: bool) -> None:
        # In one piece with its information event, so that a crash leaves both or neither.
        text = render(event, job, now, options)
        if names:
            text += render_information(event, name_of(kind), ad.fields(names), job, now, options)
        entries.append(Entry(path, text, job, kind, once=once, **more))

    if log := settings.event_log:
        add(bytes(log.path), log.options, log.attributes, sync=log.sync, is_event_log=True)
    if not user_log and not nodes_log:
        return entries
    options = settings.options | (ad.integer("UserLogUseXML") or 0) & AS_CLASSAD.value
    names = split_list(ad.line("JobAdInformationAttrs"))
    if user_log:
        add(user_log, options, names, sync=user_log == nodes_log)
    if nodes_log and nodes_log != user_log:
        # The format must be the one that the schedd uses for the other events in the file.
        if not (mask := split_list(ad.string("DAGManNodesMask"))):
            add(nodes_log, options, names, sync=True)
        elif str(kind.value) in mask:
            add(nodes_log, options & ~Options.XML, (), sync=True)
    return entries


def _path(ad: Attributes, attribute: str) -> bytes | None:
    name = ad.string(attribute)
    if name in ("", os.devnull):
        return None
    return os.path.join(ad.string("Iwd"), name).encode("utf-8", "surrogateescape")
