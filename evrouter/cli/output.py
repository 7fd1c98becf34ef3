"""How commands print: in colour on a terminal, plain in a pipe, and never with control codes."""

import json
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from evrouter.classad.ad import one_line

_LONGEST_LINE = 4000
_ATTRIBUTES_SHOWN, _VALUE_COLUMN = 8, 48
# As click's `fg`, by the word that is shown.
_COLOURS = {
    **dict.fromkeys(("open", "running", "up"), "green"),
    **dict.fromkeys(
        ("paused", "max_jobs", "max_idle_jobs", "router_max_jobs", "held", "rolling_out"), "yellow"
    ),
    **dict.fromkeys(("throttled", "deleted", "down"), "red"),
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def say(text: str = "", fg: str | None = None, bold: bool | None = None) -> None:
    _echo(click.style(one_line(text, _LONGEST_LINE), fg=fg, bold=bold))


def print_json(value: Mapping[str, object] | Sequence[object]) -> None:
    click.echo(json.dumps(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """One line a row, never wrapped. A column called STATE is coloured, and None is a dash."""
    cells = [["-" if value is None else one_line(str(value)) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    widths[-1] = 0
    coloured = header.index("STATE") if "STATE" in header else None
    lines = [click.style("  ".join(map(str.ljust, header, widths)), bold=True)]
    for row in cells:
        padded = list(map(str.ljust, row, widths))
        if coloured is not None and row[coloured] in _COLOURS:
            padded[coloured] = click.style(padded[coloured], fg=_COLOURS[row[coloured]])
        lines.append("  ".join(padded).rstrip())
    _echo("\n".join(lines))


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(round(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d{hours:02}h"
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def local_time(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(timestamp))


def _echo(text: str) -> None:
    click.echo(text, color=False if os.environ.get("NO_COLOR") else None)


def short(value: str | None, width: int = 300) -> str:
    """An attribute's value."""
    if value is None:
        return "(not set)"
    return value if len(value) <= width else value[: width - 3] + "..."


def change_line(change: Mapping[str, Any]) -> str:
    return f"{change['attribute']}: {short(change['before'])} -> {short(change['after'])}"


def print_change_counts(attributes: Sequence[Mapping[str, Any]]) -> None:
    """The commonest changes, so that they fit a screen."""
    rows: list[tuple[object, ...]] = []
    for each in attributes[:_ATTRIBUTES_SHOWN]:
        shown = each["changes"][: 3 if len(attributes) <= 4 else 1]
        for n, change in enumerate(shown):
            values = (short(change[when], _VALUE_COLUMN) for when in ("before", "after"))
            rows.append(
                ("" if n else each["attribute"], f"{change['jobs']:,}", change["sample"], *values)
            )
        if others := each["distinct"] - len(shown):
            jobs = each["jobs"] - sum(change["jobs"] for change in shown)
            rows.append(("", f"{jobs:,}", "", f"({counted(others, 'other change')})", ""))
    print_table(("ATTRIBUTE", "JOBS", "SAMPLE", "BEFORE", "AFTER"), rows)
    if more := attributes[_ATTRIBUTES_SHOWN:]:
        say(f"Also changed: {short(', '.join(each['attribute'] for each in more))}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
