"""The table of resources that ends a terminate event."""

from collections.abc import Iterator

from evrouter.config.macro_functions import split_list
from evrouter.userlog.attributes import Attributes, Field
from evrouter.userlog.layout import Event, literal

_USUAL = ("Cpus", "Disk", "Memory")
_MOST_RESOURCES = 32
_HEADINGS = _USAGE, _REQUEST, _ALLOCATED, _ASSIGNED = "Usage", "Request", "Allocated", "Assigned"
_UNITS = {
    "Disk": "KB",
    "Gpus": "Average",
    "GpusMemory": "MB",
    "Memory": "MB",
    "TimeExecute": "s",
    "TimeSlotBusy": "s",
}


def add_resources(event: Event, ad: Attributes) -> Event:
    rows: dict[str, dict[str, str]] = {}
    for row, heading, field, attribute in _figures(ad):
        value = ad.field(attribute)
        if value is not None and (heading is _ASSIGNED or not isinstance(value, str)):
            rows.setdefault(row, {})[heading] = _cell(value)
            event.fields[field] = value
    if rows:
        event.lines.extend(_table(rows))
    return event


def _figures(ad: Attributes) -> Iterator[tuple[str, str, str, str]]:
    """Each one's row and column, its name in an XML or JSON log, and its name in the job."""
    for listed in split_list(ad.line("ProvisionedResources"))[:_MOST_RESOURCES] or _USUAL:
        name = listed.capitalize()
        if name in ("Cluster", "Proc"):
            continue  # a reader would take the row for the job's id
        yield name, _ALLOCATED, listed, f"{name}Provisioned"
        yield name, _REQUEST, f"Request{name}", f"Request{name}"
        yield name, _ASSIGNED, f"Assigned{name}", f"Assigned{name}"
        for row in (name, f"{name}Memory"):
            for attribute in (f"{row}Usage", f"{row}AverageUsage"):
                yield row, _USAGE, attribute, attribute
    yield "TimeExecute", _USAGE, "TimeExecuteUsage", "ActivationExecutionDuration"
    yield "TimeSlotBusy", _USAGE, "TimeSlotBusyUsage", "ActivationDuration"


def _cell(value: Field) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if value % 1 else str(int(value))
    return literal(value)


def _table(rows: dict[str, dict[str, str]]) -> Iterator[str]:
    """HTCondor's reader finds the columns by where the headings end."""
    names = sorted(rows, key=str.lower)
    columns = []
    for heading in _HEADINGS:
        cells = [rows[name].get(heading, "") for name in names]
        if heading is not _ASSIGNED and any("." in cell for cell in cells):
            cells = [f"{cell}   " if cell.isdigit() else cell for cell in cells]
        shown = heading if heading in (_USAGE, _REQUEST) or any(cells) else ""
        width = 0 if heading is _ASSIGNED else max(8, len(heading), *map(len, cells))
        columns.append([cell.rjust(width) for cell in (shown, *cells)])
    width = max(12, *map(len, names)) + 8
    labels = [f"{name} ({_UNITS[name]})" if name in _UNITS else name for name in names]
    starts = ["Partitionable Resources", *(f"   {label:{width}}" for label in labels)]
    return (f"{start} : {' '.join(cells)}" for start, *cells in zip(starts, *columns, strict=True))
