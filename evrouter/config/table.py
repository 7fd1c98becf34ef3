"""HTCondor's configuration as the job router sees it: names, raw values and where they were set."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from evrouter.classad.syntax import reveal
from evrouter.config.macro_functions import split_list
from evrouter.config.macros import Expander
from evrouter.errors import ConfigError, MacroError

SUBSYSTEM = "JOB_ROUTER"
BUILT_IN = "HTCondor's defaults"
ROUTE_PREFIX = "JOB_ROUTER_ROUTE_"
ROUTE_NAMES = "JOB_ROUTER_ROUTE_NAMES"
_MACRO = re.compile(r"\$(?!ENV)\w*\(\s*([\w.]+)|\bdefined\s+([\w.]+)")


class Setting(NamedTuple):
    name: str
    raw: str
    origin: str
    line_origins: tuple[str, ...] = ()
    """One for each line of a value of several lines, where they could be traced."""


class Sources(NamedTuple):
    """What HTCondor has read."""

    files: tuple[str, ...] = ()
    # HTCondor ignores how an included command ends. These are the signs that one has failed.
    doubts: tuple[str, ...] = ()
    # The files with a line that ends in a carriage return alone, where HTCondor sees no end.
    with_bare_cr: tuple[str, ...] = ()
    read_at: float = math.inf  # when it began


class ConfigTable:
    """Names are case-insensitive. `<local name>.X` beats `JOB_ROUTER.X`, which beats `X`."""

    __slots__ = ("_listed", "_local_name", "_settings", "as_written", "sources")

    def __init__(
        self,
        settings: Iterable[Setting],
        local_name: str | None = None,
        sources: Sources = Sources(),  # noqa: B008
    ) -> None:
        self._local_name, self.sources = local_name, sources
        self._settings = {setting.name.lower(): setting for setting in settings}
        as_written = list(self._settings.items())
        self.as_written = [setting for _, setting in as_written]  # with their prefixes
        self._listed = dict(as_written)
        for prefix in (f"{name}.".lower() for name in (SUBSYSTEM, local_name) if name):
            for key, setting in as_written:
                if key.startswith(prefix):
                    plain = setting._replace(name=setting.name[len(prefix) :])
                    self._settings[plain.name.lower()] = self._listed[plain.name.lower()] = plain
                    self._listed.pop(key, None)

    @classmethod
    def of(cls, values: Mapping[str, str], local_name: str | None = None) -> Self:
        return cls((Setting(name, raw, name) for name, raw in values.items()), local_name)

    def with_values(self, values: Mapping[str, str]) -> "ConfigTable":
        return self.with_settings(Setting(n, raw, "the command line") for n, raw in values.items())

    def with_settings(self, added: Iterable[Setting]) -> "ConfigTable":
        """These win over any setting of their names."""
        table = ConfigTable(added, self._local_name, self.sources)
        table.as_written = self.as_written
        table._settings = self._settings | table._settings
        table._listed = self._listed | table._listed
        return table

    def settings(self) -> list[Setting]:
        """Each once, under its name without a prefix."""
        return list(self._listed.values())

    @property
    def local_name(self) -> str | None:
        return self._local_name

    def raw(self, name: str) -> str | None:
        setting = self._settings.get(name.lower())
        return setting.raw if setting else None

    def get(self, name: str) -> str | None:
        """The value with its macros expanded, or None if it is unset or empty."""
        try:
            return reveal(Expander(self.raw).value_of(name) or "").strip() or None
        except MacroError as error:
            raise ConfigError(f"{name} ({self.origin(name)}): {error}") from None

    def get_list(self, name: str) -> list[str]:
        """The items of a list, without repeats."""
        items: dict[str, str] = {}
        for item in split_list(self.get(name)):
            items.setdefault(item.lower(), item)
        return list(items.values())

    def names(self) -> Iterable[str]:
        return [setting.name for setting in self._listed.values()]

    def with_their_macros(self, names: Iterable[str]) -> list[str]:
        """Those of the names that are set, and all the settings that their values refer to."""
        wanted, found = list(names), dict[str, str]()
        for name in wanted:  # it grows
            if name.lower() not in found and (raw := self.raw(name)):
                found[name.lower()] = name
                wanted += [macro or tested for macro, tested in _MACRO.findall(raw)]
        return list(found.values())

    def is_default(self, name: str) -> bool:
        """Whether the site has left this name alone."""
        return self.origin(name) == BUILT_IN

    def is_from_command(self, name: str) -> bool:
        """Whether an `include command` has printed its value."""
        return self.origin(name).partition(", line ")[0].endswith("|")

    def origin(self, name: str) -> str:
        setting = self._settings.get(name.lower())
        return setting.origin if setting else BUILT_IN

    def lines(self, name: str) -> list[tuple[str, str]]:
        """Each line of a raw value, with its own origin."""
        setting = self._settings.get(name.lower())
        if setting is None:
            return []
        lines = setting.raw.split("\n")
        origins = setting.line_origins or [
            f"{setting.origin}, statement {number}" if len(lines) > 1 else setting.origin
            for number in range(1, len(lines) + 1)
        ]
        return list(zip(lines, origins, strict=True))
