"""A job's attributes, as values that are safe in an event."""

import functools
import math
import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import ExpressionError
from evrouter.classad.syntax import ATTRIBUTE_NAME

Field = bool | int | float | str

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
_MAX_TEXT = 8000
# Of a list of attributes that a job chooses.
_MOST_NAMES, _MOST_CHARACTERS = 200, 64 << 10

_attribute = functools.lru_cache(256)(Expression)


class Attributes(NamedTuple):
    """They are evaluated as they are asked for."""

    ad: Ad
    evaluator: Evaluator

    def string(self, name: str) -> str:
        """Empty if the value is no string."""
        value = self._scalar(name)
        return value if isinstance(value, str) else ""

    def line(self, name: str) -> str:
        return _one_line(self.string(name))

    def integer(self, name: str) -> int | None:
        """Truncated, if the value is a number or a boolean."""
        value = self.field(name)
        return int(value) if isinstance(value, int | float) else None

    def field(self, name: str) -> Field | None:
        value = self._scalar(name)
        if isinstance(value, str):
            return _one_line(value)
        return value if value is None or math.isfinite(value) else None

    def fields(self, names: Iterable[str]) -> dict[str, Field]:
        """Those of the attributes that have a simple value."""
        found, room = {}, _MOST_CHARACTERS
        for name in islice(names, _MOST_NAMES):
            if (value := self.field(name)) is not None:
                if (room := room - len(name) - len(str(value))) < 0:
                    break
                found[name] = value
        return found

    def _scalar(self, name: str) -> Field | None:
        if name not in self.ad or not ATTRIBUTE_NAME.fullmatch(name):
            return None
        try:
            return self.evaluator.scalar(_attribute(name), self.ad)
        except ExpressionError:  # the name is a keyword
            return None


def _one_line(text: str) -> str:
    """A line break would let the job's text end the event and begin another."""
    return _CONTROL_CHARACTER.sub(" ", text[:_MAX_TEXT].replace("\n", "|"))
