"""Whether text is a ClassAd expression or a whole ad, and how HTCondor would print it."""

from functools import lru_cache
from typing import NamedTuple

from evrouter.classad import library, syntax
from evrouter.classad.ad import UNDEFINED, Ad, one_line
from evrouter.classad.cache import BoundedCache
from evrouter.classad.syntax import ATTRIBUTE_NAME
from evrouter.errors import EvrouterError


class ExpressionError(EvrouterError):
    """Text that should be a ClassAd expression is not one."""


class Parsed(NamedTuple):
    native: str
    canonical: str
    mentions: syntax.Mentions


_parsed: BoundedCache[tuple[str, bool], Parsed | None] = BoundedCache(4 << 20)


def parse(text: str, long_form: bool = True) -> Parsed | None:
    key = (text, long_form)
    try:
        return _parsed[key]
    except KeyError:
        return _parsed.remember(key, _parse(text, long_form), 4 * len(text))


@lru_cache(maxsize=4)  # for text that is too long for the other cache
def _parse(text: str, long_form: bool) -> Parsed | None:
    native = syntax.to_native(text, long_form=long_form)
    printed = library.in_long_form(native)
    return None if printed is None else Parsed(native, printed, syntax.mentions(native))


def is_valid(text: str) -> bool:
    """Whether `text` is one expression in long form."""
    return syntax.is_literal(text) or library.is_expression(syntax.to_native(text, long_form=True))


def canonical(text: str, long_form: bool = True) -> str | None:
    """Return an expression as HTCondor prints it in long form, or None if it is not valid."""
    if long_form and syntax.is_literal(text):
        return text
    parsed = parse(text, long_form)
    return parsed.canonical if parsed else None


def is_same(one: str | None, other: str | None) -> bool:
    """A schedd logs a value as it was typed, but tells it as HTCondor prints it. None is absent."""
    return one == other or canonical(one or UNDEFINED) == canonical(other or UNDEFINED)


def survives_long_form(text: str, long_form: bool = True) -> bool:
    """False for a string that ends in a backslash and is not last: long form cannot write one."""
    parsed = parse(text, long_form)
    again = parsed and parse(parsed.canonical)
    if not parsed or not again:
        return False
    return library.in_native_form(parsed.native) == library.in_native_form(again.native)


def native_string(text: str) -> str:
    """Return `text` as a string literal in the native syntax."""
    return library.in_native_form(syntax.to_native(f'"{syntax.protect(text)}"', long_form=False))


def excerpt(text: str) -> str:
    """`text`, short and printable enough for a message."""
    text = syntax.reveal(text).strip()
    return one_line(text, 200) + ("..." if len(text) > 200 else "") or "(nothing)"


_SPACE = " \t\r\f\v"

# Jobs that arrive together share nearly all of their lines.
_known_lines: BoundedCache[str, tuple[str, tuple[str, str]]] = BoundedCache(2 << 20)


def parse_long_form(text: str, first_line: int = 1) -> Ad:
    """An ad as `condor_q -long` and hooks write it. The last value of a name counts."""
    entries = {}
    for number, line in enumerate(text.split("\n"), first_line):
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
