"""Expand `$(name)`, `$(name:default)` and `$FUNCTION(...)` as HTCondor does.

The leftmost complete macro is replaced and the text is read again, so macros can build names.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.syntax import protect
from evrouter.config import macro_functions
from evrouter.errors import MacroError

MAX_STEPS = 20_000
MAX_LENGTH = 8 << 20
MAX_DEPTH = 40

_PREFIX = re.compile(r"\$(\$?\w*+)", re.ASCII)
_NAME_AND_DEFAULT = re.compile(r"\(([\w./]*+(?::(?>(?:[\w./$ ,\\:]++|\([^)]*+\))*))?)\)", re.ASCII)
_ARGUMENTS = re.compile(r"\(([^)]*+)\)")
_PLAIN_DOLLAR = protect("$")


class Macro(NamedTuple):
    start: int
    end: int
    function: str
    """Empty for `$(name)`."""
    body: str

    @property
    def name(self) -> str:
        return self.body.partition(":")[0]


class Expander:
    """Expands text against one set of names. `ad` is what `$EVAL` sees."""

    __slots__ = ("_open", "_steps", "ad", "complaints", "evaluator", "lookup")

    def __init__(
        self,
        lookup: Callable[[str], str | None],
        ad: Ad | None = None,
        evaluator: Evaluator | None = None,
    ) -> None:
        self.evaluator = evaluator or Evaluator()
        self.lookup = lookup
        self.ad = Ad() if ad is None else ad
        # Why functions expanded to nothing. HTCondor goes on after these, and so do we.
        self.complaints: list[str] = []
        self._open: list[str] = []
        self._steps = 0

    def expand(self, text: str) -> str:
        """The result may hold protected characters: see `syntax.protect`."""
        if "$" not in text:
            return text
        self._steps = 0
        self._open.clear()
        return self._expand(text)

    def value_of(self, name: str) -> str | None:
        """The expanded value of a macro that a function names."""
        value = self.lookup(name)
        if value is None or "$" not in value:
            return value
        self._enter(name)
        value = self._expand(value)
        self._open.pop()
        return value

    def expand_self(self, name: str, text: str) -> str:
        """Expand only references to `name`, as an assignment to it does."""
        position = 0
        while macro := next_macro(text, position):
            position = macro.start + 1
            if macro.name.lower() != name.lower():
                if macro.function:
                    position = macro.end
                continue
            if not macro.function:
                value = self.lookup(name) or macro.body.partition(":")[2]
            elif macro.function.startswith("F"):
                value = self.expand(text[macro.start : macro.end])
            else:
                continue
            text = _within_limit(text[: macro.start] + value + text[macro.end :])
            position = macro.start + len(value)
        return text

    def _expand(self, text: str) -> str:
        # For each macro being expanded, the length of the text that follows its value.
        tails: list[int] = []
        position = 0
        while macro := self._next(text, position):
            position, (start, end, function, body) = macro
            while tails and len(text) - end < tails[-1]:
                tails.pop()
                self._open.pop()
            if function:
                value = macro_functions.call(self, function, body)
            elif body.upper() == "DOLLAR":
                value = _PLAIN_DOLLAR
            else:
                name, _, default = body.partition(":")
                value = self.lookup(name) or ""
                if "$" in value:
                    self._enter(name)
                    tails.append(len(text) - end)
                value = value or default
            text = _within_limit(text[:start] + value + text[end:])
        del self._open[len(self._open) - len(tails) :]
        return text

    def _next(self, text: str, position: int) -> tuple[int, Macro] | None:
        """The next macro, and the first place where its value could complete another."""
        resume = None
        while prefix := _PREFIX.search(text, position):
            self._steps += 1 + (len(text) >> 14)
            if self._steps > MAX_STEPS:
                raise MacroError(f"macros take more than {MAX_STEPS} steps to expand")
            position = prefix.end()
            if macro := _macro_at(text, prefix):
                return macro.start if resume is None else resume, macro
            if resume is None and not prefix[1].startswith("$"):
                resume = prefix.start()
        return None

    def _enter(self, name: str) -> None:
        name = name.lower()
        if name in self._open:
            cycle = " -> ".join([*self._open[self._open.index(name) :], name])
            raise MacroError(f"macros refer to each other without end: {cycle}")
        if len(self._open) >= MAX_DEPTH:
            raise MacroError(f"macros are nested more than {MAX_DEPTH} deep at $({name})")
        self._open.append(name)


def next_macro(text: str, position: int = 0) -> Macro | None:
    for prefix in _PREFIX.finditer(text, position):
        if macro := _macro_at(text, prefix):
            return macro
    return None


def without_macros(text: str, filler: str) -> str:
    """`text` with `filler` for every macro: what is there whatever they expand to."""
    while macro := next_macro(text):
        text = text[: macro.start] + filler + text[macro.end :]
    return text


def _macro_at(text: str, prefix: re.Match[str]) -> Macro | None:
    function = prefix[1]
    if function in ("", "ENV"):
        body = _NAME_AND_DEFAULT.match(text, prefix.end())
    elif macro_functions.exists(function):
        body = _ARGUMENTS.match(text, prefix.end())
    else:
        return None
    return Macro(prefix.start(), body.end(), function, body[1]) if body else None


def _within_limit(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise MacroError(f"macros expand to more than {MAX_LENGTH >> 20} MiB")
    return text
