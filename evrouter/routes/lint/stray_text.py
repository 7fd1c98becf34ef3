"""Text that silently becomes part of a value: a comment at its end, or an invisible character."""

import re
import unicodedata
from collections.abc import Iterator

from evrouter.classad.parsing import excerpt
from evrouter.config.findings import Finding, advice, error
from evrouter.config.table import ConfigTable
from evrouter.routes.lint.scope import STRING

_READ_DIRECTLY = re.compile(
    r"(?:JOB_ROUTER|EVROUTER|SYSTEM_PERIODIC)_(?!ROUTE_(?!NAMES$)|TRANSFORM_|DEFAULTS|ENTRIES).+",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"\s#|^#(?:\s|$)")
_ASSIGNED = re.compile(r"\s*[\w.]+\s*\+?=(.*)")


def check_stray_text(config: ConfigTable, transforms: list[str]) -> Iterator[Finding]:
    """`transforms` names the settings that define the routes and transforms in use."""
    for path in config.sources.with_bare_cr:
        cause = "a line ends in a carriage return alone, so HTCondor joins it to the next"
        yield error(None, path, f"{cause}; save the file with Unix line ends")
    for name in _read_settings(config, transforms):
        for line, where in config.lines(name):
            if character := next(filter(_is_invisible, line), None):
                called = unicodedata.name(character, "character").lower()
                before = excerpt(line.partition(character)[0][-40:])
                place = "at its start" if line.startswith(character) else f"after `{before}`"
                yield advice(
                    None,
                    where,
                    f"{name} holds a {called} (U+{ord(character):04X}) {place}, "
                    "which HTCondor keeps as text; delete it, or type a plain space",
                )
            # The checks of a route's commands tell what becomes of a comment there.
            assigned = _ASSIGNED.fullmatch(line)
            value = line if name not in transforms else assigned[1] if assigned else ""
            if _COMMENT.search(STRING.sub("", value)):
                message = f"{name}: the comment in `{excerpt(line)}` is part of the value"
                yield advice(None, where, f"{message}; put it on a line of its own")


def _read_settings(config: ConfigTable, transforms: list[str]) -> list[str]:
    maps = config.get_list("JOB_ROUTER_CLASSAD_USER_MAP_NAMES")
    names = [
        *transforms,
        *filter(_READ_DIRECTLY.fullmatch, config.names()),
        *(f"CLASSAD_USER_MAPFILE_{name}" for name in maps),
    ]
    return [name for name in config.with_their_macros(names) if not config.is_default(name)]


def _is_invisible(character: str) -> bool:
    return not character.isascii() and unicodedata.category(character) in ("Zs", "Zl", "Zp", "Cf")
