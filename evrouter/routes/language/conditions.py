"""The conditions of `if` and `elif`: a truth value, a number, `defined` or `version`."""

import operator
import re
from collections.abc import Callable

from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import ExpressionError, excerpt
from evrouter.config.macros import Expander, without_macros

_WORDS = {"true": True, "yes": True, "t": True, "false": False, "no": False, "f": False}
_FLAGS = re.ASCII | re.IGNORECASE
_NUMBER = re.compile(r"-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?", _FLAGS)
_DEFINED = re.compile(r"defined(?:\s+(.*))?", _FLAGS | re.DOTALL)
_NAME = re.compile(r"[\w./]+", re.ASCII)
_VERSION = re.compile(
    r"version\s*([<>=]=?|!=)\s*v?([0-9]{1,9})\.([0-9]{1,9})(?:\.([0-9]{1,9}))?", _FLAGS
)
_OPERATOR = re.compile(r"[<>=&|]")
_COMPARISONS: dict[str, Callable[[list[int], list[int]], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_ASSUMED_VERSION = "25.0.0"
_ADVICE = "compute it with `EVALMACRO name expression` and test `$(name)`"


class ConditionError(ValueError):
    """The text is not something that `if` can test."""


def is_true(condition: str, macros: Expander, job: Ad | None) -> bool:
    text = macros.expand(condition).strip()
    negated = text.startswith("!")
    text = text.removeprefix("!").lstrip()
    if not text and "$" in condition:
        return negated
    return _test(text, macros, job) != negated


def check(condition: str, macros: Expander) -> bool | None:
    """Raise if no job could make the condition valid. Return its value if that is fixed."""
    text = condition.removeprefix("!").lstrip().lower()
    if "$" not in condition:
        value = is_true(condition, macros, None)
        return None if text.startswith("defined") else value
    if not text.startswith("version") and _OPERATOR.search(without_macros(condition, "x")):
        raise ConditionError(f"`if` takes no expression; {_ADVICE}")
    return None


def _test(text: str, macros: Expander, job: Ad | None) -> bool:
    if (word := _WORDS.get(text.lower())) is not None:
        return word
    if _NUMBER.fullmatch(text):
        return float(text) != 0
    if defined := _DEFINED.fullmatch(text):
        return _is_defined(defined[1] or "", macros)
    if version := _VERSION.fullmatch(text):
        wanted = [int(part) for part in version.groups()[1:] if part]
        ours = re.findall("[0-9]+", macros.lookup("CONDOR_VERSION") or _ASSUMED_VERSION)
        if wanted[0] >= 6:
            return _COMPARISONS[version[1]]([int(part) for part in ours[: len(wanted)]], wanted)
    if not text or _NAME.fullmatch(text) or text.lower().startswith("version"):
        raise ConditionError(f"{excerpt(text)} is not true, false, a number or a version test")
    # The stock router lets an expression pass if it is true. Sites may rely on that.
    if job is not None and _holds(text, job, macros.evaluator):
        return True
    raise ConditionError(f"`if` takes no expression such as {excerpt(text)}; {_ADVICE}")


def _is_defined(name: str, macros: Expander) -> bool:
    if not name:
        return False
    if name.lower() in ("true", "false") or _NUMBER.fullmatch(name):
        return True
    if not _NAME.fullmatch(name):
        raise ConditionError(f"`defined` takes one name, not {excerpt(name)}")
    value = macros.lookup(name)
    return name.lower() in _WORDS if value is None else bool(value)


def _holds(text: str, job: Ad, evaluator: Evaluator) -> bool:
    try:
        return evaluator.holds(Expression(text, long_form=False, as_target=False), job)
    except ExpressionError:
        return False
