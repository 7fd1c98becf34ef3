"""The result of an evaluation."""

from typing import NamedTuple

from evrouter.classad import syntax

Scalar = bool | int | float | str | None


class Value(NamedTuple):
    scalar: Scalar
    """None for undefined, error, a time, a list or an ad."""
    text: str
    """In long form."""
    native: str
    """In the native syntax, as `$EVAL` pastes it. Empty for a string."""

    @property
    def is_true(self) -> bool:
        """True, or a number other than zero."""
        return bool(self.scalar) and not isinstance(self.scalar, str)


TRUE = Value(True, "true", "true")
ERROR = Value(None, "error", "error")
UNDEFINED_VALUE = Value(None, "undefined", "undefined")
# An `error` that is known by its identity: the evaluation was stopped, so nobody knows the value.
TOO_COSTLY = Value(None, "error", "error")
WHY_TOO_COSTLY = "it takes too much time or memory to evaluate"

_CONSTANTS = {
    "true": TRUE,
    "false": Value(False, "false", "false"),
    "undefined": UNDEFINED_VALUE,
    "error": ERROR,
}


def value_of_literal(text: str) -> Value | None:
    """None if only HTCondor's library can tell."""
    if not syntax.is_literal(text):
        return None
    if text[0] == '"':
        return Value(text[1:-1], text, "")
    return _CONSTANTS.get(text) or (None if "." in text else Value(int(text), text, text))
