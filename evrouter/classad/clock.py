"""When the clock can change an expression's value, in an ad that stays as it is.

A comparison of terms that only rise or only fall with the time changes at a moment that can be
worked out. Any other part that depends on the time is watched: evaluated again once a period.
"""

import bisect
import math
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, cast

from evrouter.classad import syntax
from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import ExpressionError, parse
from evrouter.classad.reach import is_surely_quick, reach_of
from evrouter.classad.structure import outermost
from evrouter.classad.value import TRUE, Value

_HORIZON = 1 << 28  # seconds
# The work of taking an expression apart, in characters read. Past it, the whole is watched.
_MOST_WORK, _WORK_OF_A_STEP = 64 << 10, 100
_SHORT = 1 << 10
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARISONS = {*_ORDERS, "==", "!=", "=?=", "=!="}
_ROUNDINGS: dict[str, Callable[[float], float]] = {
    "int": math.trunc,
    "floor": math.floor,
    "ceiling": math.ceil,
    "real": float,
}


class Watch(NamedTuple):
    """Equal for all jobs that agree on what the expression reads."""

    expression: Expression
    attributes: tuple[tuple[str, str], ...]
    value: str

    @property
    def is_quick(self) -> bool:
        expression = self.expression
        return is_surely_quick(expression.evaluated, expression.mentions, Ad.of(self.attributes))

    def has_changed(self, evaluator: Evaluator) -> bool:
        return evaluator.value(self.expression, Ad.of(self.attributes)).text != self.value


class Until(NamedTuple):
    """An answer holds until this time, or until one of the watches changes."""

    time: float = math.inf
    watches: frozenset[Watch] = frozenset()


FOR_EVER = Until()


class _Term(NamedTuple):
    at: Callable[[int], float]
    direction: int  # 1 if it never falls, -1 if it never rises, 0 if it is constant


class _NotSteadyError(Exception):
    """The term is not known to move in one direction."""


class _NoNumberError(Exception):
    """The term is undefined or an error at all times."""


class _TooIntricateError(Exception):
    pass


class Clock:
    """Tests expressions against one ad, and notes for how long all its answers hold."""

    __slots__ = ("_ad", "_evaluator", "_now", "_period", "_time", "_watches", "_work")

    def __init__(self, ad: Ad, evaluator: Evaluator, now: float, period: float) -> None:
        self._ad, self._evaluator, self._now, self._period = ad, evaluator, now, period
        self._time, self._watches, self._work = math.inf, FOR_EVER.watches, 0

    @property
    def until(self) -> Until:
        return (
            Until(self._time, self._watches) if self._watches or self._time < math.inf else FOR_EVER
        )

    def not_after(self, time: float) -> None:
        self._time = min(self._time, time)

    def test(self, expression: Expression) -> Value:
        """Of the result, only whether it is true or TOO_COSTLY is of use."""
        varies = self._varies(expression)
        if varies or expression.mentions.plain_references is None:
            self._work, watches = 0, self._watches
            try:
                # Clause by clause, as a simple one often settles it, and its results are kept.
                kind, parts = self._split(expression)
                if kind == "&&" and (never := self._never_true(parts)) is not None:
                    return never
                if kind == "&&" and not varies:
                    return TRUE
                is_followed = self._follow(expression, as_truth=True)
            except _TooIntricateError:
                is_followed, self._watches = not varies, watches
            if not is_followed:
                self._watch(expression)
        return self._evaluator.value(expression, self._ad)

    def _spend(self, characters: int = 0) -> None:
        self._work += _WORK_OF_A_STEP + characters
        if self._work > _MOST_WORK:
            raise _TooIntricateError

    def _varies(self, expression: Expression) -> bool:
        return self._evaluator.varies_with_time(expression, self._ad)

    def _never_true(self, clauses: Sequence[Expression]) -> Value | None:
        for clause in sorted(clauses, key=lambda each: each.mentions.plain_references is None):
            self._spend()
            if (
                not self._varies(clause)
                and not (value := self._evaluator.value(clause, self._ad)).is_true
            ):
                return value
        return None

    def _split(self, expression: Expression) -> tuple[str, Sequence[Expression]]:
        """Its outermost operator and operands, behind any parentheses and attribute names."""
        while True:
            native = expression.evaluated
            if (text := self._ad.get(native)) and (parsed := parse(text)):
                native = parsed.native
            elif native.lower() == "currenttime":
                return "time", ()
            self._spend(len(native))
            kind, parts = (_short_parts if len(native) < _SHORT else _long_parts)(native)
            if kind == "(":
                expression = parts[0]
            elif native is not expression.evaluated and syntax.ATTRIBUTE_NAME.fullmatch(native):
                expression = Expression(native)
            else:
                return kind, parts

    def _follow(self, expression: Expression, *, as_truth: bool = False) -> bool:
        """Note when its value changes, or with `as_truth`, whether it is true.

        Returns False if that cannot be worked out, and the caller must watch it.
        """
        self._spend()
        if not self._varies(expression):
            return True
        kind, parts = self._split(expression)
        never = self._never_true(parts) if kind == "&&" else None
        if never is not None and (as_truth or never.text == "false"):
            return True
        if kind in ("&&", "||", "!"):
            for part in parts:
                if not self._follow(part, as_truth=as_truth and kind != "!"):
                    self._spend(self._watch(part))
            return True
        if kind in _COMPARISONS and self._solve(kind, *parts):
            return True
        is_known = (
            bool(parts) and kind not in syntax.ALWAYS_VARYING and all(map(self._follow, parts))
        )
        if not is_known and kind in _COMPARISONS:
            self._spend(self._watch(expression))
            return True
        return is_known

    def _solve(self, kind: str, left: Expression, right: Expression) -> bool:
        def outcome(time: int) -> object:
            a, b = first.at(time), second.at(time)
            return _ORDERS[kind](a, b) if kind in _ORDERS else (a > b) - (a < b)

        try:
            first, second = self._term(left), self._term(right)
            if first.direction * second.direction > 0:
                return False
            times = range(int(self._now), int(self._now) + _HORIZON)
            if (present := outcome(times[0])) != outcome(times[-1]):
                self.not_after(
                    times[bisect.bisect(times, False, key=lambda t: outcome(t) != present)]
                )
        except (_NotSteadyError, ArithmeticError, ValueError):
            return False
        except _NoNumberError:
            return kind not in ("=?=", "=!=")  # the other side may be undefined at times
        return True

    def _term(self, expression: Expression) -> _Term:
        if not self._varies(expression):
            value = self._evaluator.value(expression, self._ad)
            if type(number := value.scalar) in (int, float):
                return _Term(lambda _: cast(float, number), 0)
            raise _NoNumberError if value.text in ("undefined", "error") else _NotSteadyError
        kind, parts = self._split(expression)
        if kind == "time":
            return _Term(lambda time: time, 1)
        if kind not in (*"+-*/", *_ROUNDINGS) or not 0 < len(parts) < 3:
            raise _NotSteadyError
        *others, (g, of_g) = map(self._term, parts)
        f, of_f = others[0] if others else _Term(lambda _: 0, 0)
        if kind in _ROUNDINGS and not others:
            return _Term(lambda t: _ROUNDINGS[kind](g(t)), of_g)
        if kind == "+" and of_f * of_g >= 0:
            return _Term(lambda t: f(t) + g(t), of_f or of_g)
        if kind == "-" and of_f * of_g <= 0:
            return _Term(lambda t: f(t) - g(t), of_f or -of_g)
        if kind == "*" and not of_f * of_g:
            return _Term(lambda t: f(t) * g(t), of_f * _sign(g(0)) + of_g * _sign(f(0)))
        if kind == "/" and not of_g:
            return _Term(lambda t: _divide(f(t), g(t)), of_f * _sign(g(0)))
        raise _NotSteadyError

    def _watch(self, expression: Expression) -> int:
        """Returns how many characters it has read."""
        reach = reach_of(expression.mentions, self._ad)
        attributes = tuple(filter(None, map(self._ad.entries.get, reach.names)))
        texts = " ".join([expression.native, *(value for _, value in attributes)])
        if reach.whole_ad or "random" in texts.lower():
            self.not_after(self._now + self._period)  # no other job has the same answer
        else:
            value = self._evaluator.value(expression, self._ad).text
            self._watches |= {Watch(expression, attributes, value)}
        return len(texts)


def _parts(native: str) -> tuple[str, Sequence[Expression]]:
    kind, texts = outermost(native)
    try:
        return kind, [Expression(text.strip(), long_form=False, as_target=False) for text in texts]
    except ExpressionError:
        return "", ()


_short_parts, _long_parts = lru_cache(maxsize=2048)(_parts), lru_cache(maxsize=16)(_parts)


def _sign(number: float) -> int:
    return (number > 0) - (number < 0)


def _divide(a: float, b: float) -> float:
    if isinstance(a, int) and isinstance(b, int):
        return abs(a) // abs(b) * _sign(a) * _sign(b)
    return a / b
