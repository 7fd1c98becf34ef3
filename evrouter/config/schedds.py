"""Where the source and destination schedds are, and where they keep their logs."""

import re
from dataclasses import dataclass
from pathlib import Path

from evrouter.config.values import SettingReader

_KEYED_BY_CLUSTER = re.compile("ProjectName|ClusterId|ProcId", re.IGNORECASE)


@dataclass(frozen=True)
class ScheddSettings:
    label: str
    name: str | None
    pool: str | None
    address_file: Path | None
    queue_log: Path | None
    event_log: Path | None


def read_schedds(values: SettingReader) -> tuple[ScheddSettings, ScheddSettings]:
    """Return the source and the destination, which are one object if they are one schedd."""
    source = _read(
        values,
        1,
        values.path("SCHEDD_ADDRESS_FILE"),
        values.path("JOB_QUEUE_LOG"),
        values.path("EVENT_LOG"),
    )
    second = _read(values, 2, None, None, None)
    named = second.name or second.pool or second.address_file or second.queue_log
    same = second.address_file is not None and second.address_file == source.address_file
    return source, second if named and not same else source


def may_share_clusters(values: SettingReader, destination: ScheddSettings) -> bool:
    """Whether the schedd that gets the copies surely treats each job of a cluster as a lone one.

    Its transforms can set a project only for a whole cluster, and any policy can read a job's id.
    Only this configuration's own schedd can be inspected for that.
    """
    config = values.config
    if destination.address_file != values.path("SCHEDD_ADDRESS_FILE"):
        return False
    sites_own = (name for name in config.names() if not config.is_default(name))
    return not any(
        _KEYED_BY_CLUSTER.search(config.raw(name) or "")
        for name in sites_own
        if not name.upper().startswith("JOB_ROUTER_")
    )


def _read(
    values: SettingReader,
    number: int,
    address_file: Path | None,
    queue_log: Path | None,
    event_log: Path | None,
) -> ScheddSettings:
    prefix = f"JOB_ROUTER_SCHEDD{number}"
    if spool := values.path(f"{prefix}_SPOOL"):
        address_file, queue_log = spool / ".schedd_address", spool / "job_queue.log"
    return ScheddSettings(
        label=f"schedd{number}",
        name=values.text(f"{prefix}_NAME"),
        pool=values.text(f"{prefix}_POOL"),
        address_file=values.path(f"{prefix}_ADDRESS_FILE") or address_file,
        queue_log=values.path(f"{prefix}_JOB_QUEUE_LOG") or queue_log,
        event_log=values.path(f"EVROUTER_SCHEDD{number}_EVENT_LOG") or event_log,
    )
