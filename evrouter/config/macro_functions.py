"""The `$FUNCTION()` macros. One that cannot work complains and expands to nothing."""

import math
import os
import random
import re
from collections.abc import Callable
from typing import Protocol

from evrouter.classad.ad import Ad, decode, encode
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import ExpressionError, excerpt
from evrouter.classad.syntax import is_protected, protect, reveal
from evrouter.classad.value import TOO_COSTLY, WHY_TOO_COSTLY, Scalar, Value
from evrouter.errors import MacroError

_FILENAME = re.compile(r"F(?i:[pnxdqabfwu]*)")
_INTEGER = re.compile(r"\s*[-+]?[0-9]{1,19}\s*")
_REAL = re.compile(r"\s*[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\s*")
_FORMAT = re.compile(
    r"((?>(?:[^%]|%%)*))%([-+ #0]*+[0-9]{0,4}(?:\.[0-9]{0,4})?)[hlLqjz]*"
    r"([a-zA-Z])((?>(?:[^%]|%%)*))"
)
_NUMBER_WIDTH = 55


class Scope(Protocol):
    ad: Ad
    evaluator: Evaluator
    complaints: list[str]
    lookup: Callable[[str], str | None]

    def value_of(self, name: str) -> str | None: ...


class _Unusable(Exception):
    """The arguments make no sense. The message says why."""


def exists(function: str) -> bool:
    return function in _FUNCTIONS or _FILENAME.fullmatch(function) is not None


def call(scope: Scope, function: str, body: str) -> str:
    try:
        if function in _FUNCTIONS:
            return _FUNCTIONS[function](scope, body)
        return _filename(_argument(scope, body), function[1:].lower())
    except _Unusable as reason:
        scope.complaints.append(f"${function}({excerpt(body)}) expands to nothing: {reason}")
        return ""


def split_list(text: str | None) -> list[str]:
    """The items of a list separated by commas or white space."""
    return (text or "").replace(",", " ").split()


def as_integer(text: str, evaluator: Evaluator | None = None) -> int | None:
    """Read a number, or a constant expression, as HTCondor reads an integer setting.

    Text that may come from a job needs the `evaluator` for that job.
    """
    if _INTEGER.fullmatch(text):
        return int(text)
    number = _constant(text, evaluator or Evaluator())
    return int(number) if isinstance(number, int | float) and math.isfinite(number) else None


def as_real(text: str, evaluator: Evaluator | None = None) -> float | None:
    if _REAL.fullmatch(text):
        return float(text)
    number = _constant(text, evaluator or Evaluator())
    return float(number) if isinstance(number, int | float) else None


def pasted(value: Value, other_text: str, from_job: bool) -> str:
    """The macro text for a result: a string without its quotes, or else `other_text`."""
    text = value.scalar if isinstance(value.scalar, str) else other_text
    return protect(text) if from_job else text


def _value(expression: Expression, ad: Ad, evaluator: Evaluator) -> Value:
    value = evaluator.value(expression, ad)
    if value is TOO_COSTLY:
        raise MacroError(WHY_TOO_COSTLY)
    return value


def _constant(text: str, evaluator: Evaluator) -> Scalar:
    try:
        return _value(Expression(text), Ad(), evaluator).scalar
    except ExpressionError:
        return None


def _argument(scope: Scope, text: str) -> str:
    """An argument is the name of a macro, or else stands for itself."""
    value = scope.value_of(text)
    return text if value is None else value


def _like(source: str, result: str) -> str:
    return protect(result) if is_protected(source) else result


def _integer_argument(scope: Scope, text: str) -> int:
    text = _argument(scope, text)
    number = as_integer(text, scope.evaluator)
    if number is None:
        raise _Unusable(f"{excerpt(text)} is not an integer")
    return number


def _formatted(scope: Scope, layout: str, conversions: str, value: float | str) -> str:
    match = _FORMAT.fullmatch(layout)
    if not match or match[3] not in conversions:
        scope.complaints.append(f"{layout} is not a format for this kind of value")
        return layout
    before, flags, conversion, after = match.groups()
    if isinstance(value, int) and conversion in "uxXoc":
        value &= 0x7F if conversion == "c" else 0xFFFFFFFF if value < 0 else -1
    return f"{before}%{flags}{conversion}{after}" % value


def _env(scope: Scope, body: str) -> str:
    name, colon, default = body.partition(":")
    return os.environ.get(name, default if colon else "UNDEFINED")


def _int(scope: Scope, body: str) -> str:
    name, comma, layout = body.partition(",")
    number = _integer_argument(scope, name)
    return _formatted(scope, layout, "diuxXoc", number)[:_NUMBER_WIDTH] if comma else str(number)


def _real(scope: Scope, body: str) -> str:
    name, comma, layout = body.partition(",")
    text = _argument(scope, name)
    number = as_real(text, scope.evaluator)
    if number is None:
        raise _Unusable(f"{excerpt(text)} is not a number")
    if not comma:
        return f"{number:.16G}"
    text = _formatted(scope, layout, "eEfFgG", number)[:_NUMBER_WIDTH]
    return text if "." in text or text == layout else text + ".0"


def _string(scope: Scope, body: str) -> str:
    name, comma, layout = body.partition(",")
    source = _argument(scope, name)
    result = _constant(source, scope.evaluator)
    text = _like(source, result) if isinstance(result, str) else source
    return _formatted(scope, layout, "s", text) if comma else text


def _eval(scope: Scope, body: str) -> str:
    source = _argument(scope, body)
    try:
        expression = Expression(source, as_target=False)
    except ExpressionError:
        # As in HTCondor, text that is no expression is kept only if it came from other macros.
        if "$" in (scope.lookup(body) or body):
            return source
        raise _Unusable(f"{excerpt(source)} is not an expression") from None
    value = _value(expression, scope.ad, scope.evaluator)
    return pasted(value, value.native, is_protected(source) or not expression.is_constant)


def _substr(scope: Scope, body: str) -> str:
    name, *bounds = body.split(",", 2)
    if not bounds:
        raise _Unusable("it needs a start")
    start, *length = [_integer_argument(scope, bound) for bound in bounds]
    source = scope.value_of(name) or ""
    data = encode(reveal(source))[start:]
    return _like(source, decode(data[: length[0] if length else None]))


def _choice(scope: Scope, body: str) -> str:
    selector, *items = [item.strip() for item in body.split(",")]
    index = as_integer(_argument(scope, selector), scope.evaluator)
    if index is None or index < 0:
        scope.complaints.append(f"$CHOICE({body}) takes the first item: {selector} is no index")
        index = 0
    if len(items) == 1:
        listed = scope.value_of(items[0])
        items = [] if listed is None else [item.strip() for item in listed.split(",")]
    if index >= len(items):
        raise _Unusable(f"the list has no item {index}")
    return items[index]


def _random_choice(scope: Scope, body: str) -> str:
    items = [item.strip() for item in body.split(",") if item.strip()]
    if len(items) == 1 and (listed := scope.value_of(items[0])) is not None:
        items = split_list(listed)
    if not items:
        raise _Unusable("the list is empty")
    return random.choice(items)


def _random_integer(scope: Scope, body: str) -> str:
    given = [int(item) if _INTEGER.fullmatch(item) else None for item in body.split(",")]
    low, high, step = [*given, None, None][:3]
    if low is None or high is None or low > high:
        scope.complaints.append(f"$RANDOM_INTEGER({body}) needs a minimum and a maximum")
    high = (low or 0) if high is None else high
    return str(random.randrange(min(low or 0, high), high + 1, max(step or 1, 1)))


def _basename(scope: Scope, body: str) -> str:
    name, comma, suffix = body.rpartition(",")
    leaf = _filename(_argument(scope, name if comma else body), "nx")
    suffix = suffix.lstrip()
    return (
        leaf[: -len(suffix)] if comma and suffix and leaf.lower().endswith(suffix.lower()) else leaf
    )


def _dirname(scope: Scope, body: str) -> str:
    return _filename(_argument(scope, body), "p")


def _filename(source: str, letters: str) -> str:
    path = reveal(source)
    if len(path) > 1 and path[0] == path[-1] and path[0] in "\"'":
        path = path[1:-1]
    if separators := re.findall("[uw]", letters):
        path = path.replace("\\", "/") if separators[-1] == "u" else path.replace("/", "\\")
    quote = "" if "q" not in letters else "'" if "a" in letters else '"'
    return quote + _like(source, _path_part(path, letters)) + quote


def _path_part(path: str, letters: str) -> str:
    leaf = path.rfind("/") + 1
    dot = path.rfind(".")
    extension = dot if dot > leaf else len(path)
    bare = "b" in letters
    if "x" in letters:
        end = len(path)
    elif "n" in letters:
        end = extension
    elif "p" in letters or "d" in letters:
        end = max(leaf - bare, 0)
    else:
        return path
    if leaf and "d" in letters:
        starts = [0, *(match.end() for match in re.finditer(r"[/\\]", path))]
        return path[starts[max(len(starts) - 1 - letters.count("d"), 0)] : end]
    if leaf and "p" in letters:
        return path[:end]
    return path[leaf if "n" in letters else extension + bare : end]


_FUNCTIONS: dict[str, Callable[[Scope, str], str]] = {
    "BASENAME": _basename,
    "CHOICE": _choice,
    "DIRNAME": _dirname,
    "ENV": _env,
    "EVAL": _eval,
    "INT": _int,
    "RANDOM_CHOICE": _random_choice,
    "RANDOM_INTEGER": _random_integer,
    "REAL": _real,
    "STRING": _string,
    "SUBSTR": _substr,
}
