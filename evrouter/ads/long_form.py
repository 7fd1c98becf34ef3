"""Read an ad written as `condor_q -long` and hooks write it."""

from evrouter.ads.ad import Ad
from evrouter.ads.cache import BoundedCache
from evrouter.ads.parsing import ExpressionError, excerpt, is_valid
from evrouter.ads.syntax import ATTRIBUTE_NAME

_SPACE = " \t\r\f\v"

# Jobs that arrive together share nearly all of their lines.
_known_lines: BoundedCache[str, tuple[str, tuple[str, str]]] = BoundedCache(2 << 20)


def parse_long_form(text: str) -> Ad:
    """Parse one `Name = value` a line. Values keep their spelling; the last of a name counts."""
    entries = {}
    for number, line in enumerate(text.split("\n"), 1):
        known = _known_lines.get(line)
        if known is None:
            stripped = line.strip(_SPACE)
            if not stripped or stripped[0] == "#":
                continue
            known = _known_lines.remember(line, _parse_line(stripped, number), 2 * len(line))
        entries[known[0]] = known[1]
    return Ad(entries)


def _parse_line(line: str, number: int) -> tuple[str, tuple[str, str]]:
    name, equals, value = line.partition("=")
    name, value = name.rstrip(_SPACE), value.lstrip(_SPACE)
    if not equals:
        raise ExpressionError(f"line {number} is not `Name = value`: {excerpt(line)}")
    if not ATTRIBUTE_NAME.fullmatch(name):
        raise ExpressionError(f"line {number}: {excerpt(name)!r} is not a valid attribute name")
    if not is_valid(value):
        raise ExpressionError(
            f"line {number}: the value of {name} is not a valid expression: {excerpt(value)}"
        )
    return name.lower(), (name, value)
