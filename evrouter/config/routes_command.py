"""The program that prints routes, and the settings that its output stands for.

HTCondor never reads that output, as it would obey an `include command` in it, and as root.
"""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from evrouter.classad.parsing import excerpt
from evrouter.config.macro_functions import split_list
from evrouter.config.table import ROUTE_NAMES, ROUTE_PREFIX, ConfigTable, Setting
from evrouter.config.values import SettingReader
from evrouter.errors import ConfigError

SETTING = "EVROUTER_ROUTES_COMMAND"
MOST_ROUTES = 2000

_ORDER = re.compile(rf"{ROUTE_NAMES}\s*=(.*)", re.IGNORECASE)
_SO_FAR = re.compile(rf"\$\({ROUTE_NAMES}\)", re.IGNORECASE)
_OPENING = re.compile(rf"{ROUTE_PREFIX}(\w+)\s+@=\s*(\w*)", re.IGNORECASE | re.ASCII)


class RoutesCommand(NamedTuple):
    argv: tuple[str, ...]
    user: str | None  # None is the condor account
    interval: float
    timeout: float

    @property
    def stale_after(self) -> float:
        return 3 * self.interval + self.timeout


def read_routes_command(values: SettingReader) -> RoutesCommand | None:
    try:
        argv = tuple(shlex.split(values.text(SETTING) or ""))
    except ValueError:
        raise values.invalid(SETTING, "a program and its arguments, with quotes in pairs") from None
    if not argv:
        return None
    return RoutesCommand(
        argv,
        values.text(f"{SETTING}_USER"),
        values.number(f"{SETTING}_INTERVAL", 300, minimum=0.1),
        values.number(f"{SETTING}_TIMEOUT", 60, minimum=0.1),
    )


def with_generated_routes(config: ConfigTable, output: str | None) -> ConfigTable:
    """They follow the site's own routes, unless its list names them. Raises ConfigError."""
    if output is None or not config.get(SETTING):
        return config
    routes, order = _parse(output)
    for route in routes.values():
        if config.raw(route.name):
            raise ConfigError(f"{route.origin}: {config.origin(route.name)} sets {route.name} too")
    if unknown := [name for name in order or () if name.lower() not in routes]:
        raise ConfigError(f"the output lists the route {excerpt(unknown[0])}, but lacks it")
    names = [route.name.removeprefix(ROUTE_PREFIX) for route in routes.values()]
    listed = " ".join([config.raw(ROUTE_NAMES) or "", *(names if order is None else order)])
    return config.with_settings(
        [*routes.values(), Setting(ROUTE_NAMES, listed, config.origin(ROUTE_NAMES))]
    )


def _parse(output: str) -> tuple[dict[str, Setting], list[str] | None]:
    """The routes by lower-case name, and the list of them if there is one."""
    routes: dict[str, Setting] = {}
    order: list[str] | None = None
    lines = iter(_logical_lines(output))
    for line, where in lines:
        if listing := _ORDER.fullmatch(line):
            own, extends = _SO_FAR.subn("", listing[1])
            order = [*(order if order and extends else ()), *split_list(own)]
        elif (opening := _OPENING.fullmatch(line)) and opening[1].upper() != "NAMES":
            body = []
            for member in lines:
                if member[0] == f"@{opening[2]}":
                    break
                body.append(member)
            else:
                raise ConfigError(f"{where}: there is no @{opening[2]} to end the route")
            raw, origins = "\n".join(text for text, _ in body), tuple(at for _, at in body)
            routes[opening[1].lower()] = Setting(f"{ROUTE_PREFIX}{opening[1]}", raw, where, origins)
        elif line.startswith("["):
            raise ConfigError(f"{where}: bracketed routes are not read; see `evrouter convert`")
        else:
            raise ConfigError(f"{where} is not part of a route: {excerpt(line)}")
    if not routes and order is None:
        raise ConfigError(f"it printed no route. To mean that, it must print `{ROUTE_NAMES} =`")
    if len(routes) > MOST_ROUTES:
        raise ConfigError(f"it printed more than {MOST_ROUTES} routes")
    return routes, order


def _logical_lines(output: str) -> Iterator[tuple[str, str]]:
    """Each with its origin. A backslash at the end continues a line."""
    begun, first = "", 0
    for number, line in enumerate([*output.removeprefix("\ufeff").split("\n"), ""], 1):
        if (line := line.strip()).startswith("#"):
            continue
        first = first if begun else number
        begun += line.removesuffix("\\")
        if begun and not line.endswith("\\"):
            yield begun, f"{SETTING}, line {first}"
            begun = ""
