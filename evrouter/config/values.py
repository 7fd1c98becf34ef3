"""Typed reading of single settings, with an error that names the setting and its place."""

import math
from pathlib import Path

from evrouter.classad.evaluator import constant
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import ExpressionError
from evrouter.config.macro_functions import split_list
from evrouter.config.table import ConfigTable
from evrouter.errors import ConfigError

_TRUTH = {"t": True, "yes": True, "f": False, "no": False}


class SettingReader:
    def __init__(self, config: ConfigTable) -> None:
        self.config = config
        self.text = config.get

    def invalid(self, name: str, expected: str) -> ConfigError:
        where = self.config.origin(name)
        return ConfigError(f"{name} must be {expected}, not '{self.text(name)}' ({where})")

    def expression(self, name: str, expected: str = "a ClassAd expression") -> Expression | None:
        text = self.text(name)
        try:
            return None if text is None else Expression(" ".join(text.splitlines()))
        except ExpressionError:
            raise self.invalid(name, expected) from None

    def number(self, name: str, default: float, minimum: float = 0) -> float:
        # HTCondor reads numbers as expressions, so `5 * 60` is one.
        expected = f"a number of at least {minimum:g}"
        expression = self.expression(name, expected)
        if expression is None:
            return default
        value = constant(expression)
        if type(value) not in (int, float) or not minimum <= float(value or 0) < math.inf:
            raise self.invalid(name, expected)
        return float(value or 0)

    def integer(self, name: str, default: int, minimum: int = 0) -> int:
        return int(self.number(name, default, minimum))

    def flag(self, name: str, default: bool) -> bool:
        if (word := _TRUTH.get((self.text(name) or "").lower())) is not None:
            return word
        expression = self.expression(name, "true or false")
        if expression is None:
            return default
        value = constant(expression)
        if not isinstance(value, int):
            raise self.invalid(name, "true or false")
        return bool(value)

    def path(self, name: str) -> Path | None:
        text = self.text(name)
        return Path(text) if text else None

    def names(self, name: str) -> tuple[str, ...]:
        return tuple(split_list(self.text(name)))
