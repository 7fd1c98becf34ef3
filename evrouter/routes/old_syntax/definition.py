"""One setting that `convert` writes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from evrouter.classad.ad import one_line
from evrouter.config.table import SUBSYSTEM, ConfigTable
from evrouter.errors import ConfigError

_LOCAL_FILE = "LOCAL_CONFIG_FILE"
PRESENT_VALUE = "$(\0)"
"""Stands for what the setting holds before this definition."""


class Definition(NamedTuple):
    name: str
    value: str | Sequence[str]
    """One line, or the statements of a route or transform."""
    notes: Sequence[str] = ()


def cannot_convert(config: ConfigTable, name: str, reason: object) -> ConfigError:
    return ConfigError(f"cannot convert {name} ({config.origin(name)}): {reason}")


def as_text(config: ConfigTable, definitions: Sequence[Definition]) -> str:
    """To be saved as the last file of LOCAL_CONFIG_DIR."""
    blocks = [_block(config, definition) for definition in definitions]
    if any(comes_from_local_command(config, definition.name) for definition in definitions):
        command = (config.raw(_LOCAL_FILE) or "").strip("| ")
        blocks[:0] = [
            f"# {_LOCAL_FILE} is read after this file and would undo it, so it is read here.\n",
            f"include command : {command}\n{_LOCAL_FILE} =\n",
        ]
    return "".join(blocks).lstrip("\n")


def comes_from_local_command(config: ConfigTable, name: str) -> bool:
    """HTCondor-CE makes some of its settings with a program."""
    source = config.get(_LOCAL_FILE) or ""
    return source.endswith("|") and config.origin(name).startswith(source.rstrip("| "))


def _block(config: ConfigTable, definition: Definition) -> str:
    name, value = _as_set(config, definition.name), definition.value
    lines = [f"# {one_line(note)}" for note in definition.notes]
    if isinstance(value, str):
        lines.append(f"{name} = {value}".rstrip())
    else:
        for line in value:
            if "\n" in line or line.endswith("\\"):
                reason = f"a line cannot hold a line break or end in a backslash: {one_line(line)}"
                raise cannot_convert(config, definition.name, reason)
        lines += [f"{name} @=route", *(f"  {line}" for line in value), "@route"]
    gap = "\n" if definition.notes else ""
    return gap + "\n".join(lines).replace(PRESENT_VALUE, f"$({name})") + "\n"


def applied(config: ConfigTable, definitions: Iterable[Definition]) -> ConfigTable:
    """The configuration with the definitions read last."""
    values: dict[str, str] = {}
    for name, value, _ in definitions:
        text = value if isinstance(value, str) else "\n".join(value)
        present = values.get(name.lower(), config.raw(name) or "")
        values[name.lower()] = text.replace(PRESENT_VALUE, present)
    return config.with_values(values)


def _as_set(config: ConfigTable, name: str) -> str:
    """The name with the prefix that a new value needs in order to win."""
    prefixed = (f"{prefix}.{name}" for prefix in (config.local_name, SUBSYSTEM) if prefix)
    return next((full for full in prefixed if config.raw(full) is not None), name)
