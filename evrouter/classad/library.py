"""Every call into HTCondor's ClassAd library. It takes text in the native syntax."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from evrouter.classad import (
    host_pcre2,  # noqa: F401 (it must be loaded before the bindings)
    syntax,
)
from evrouter.classad.ad import decode, unquote
from evrouter.classad.value import ERROR, Value, value_of_literal


@functools.cache
def _classad() -> Any:
    """Import late: `htcondor2` reads the configuration, which must be checked first.

    It is needed because it registers HTCondor's functions and makes `MY` work.
    """
    importlib.import_module("htcondor2")
    return importlib.import_module("classad2")


def is_expression(native: str) -> bool:
    return _valid_holder(native) is not None


def in_long_form(native: str) -> str | None:
    """None if the text is not one expression."""
    holder = _valid_holder(native)
    return None if holder is None else _long_form_of_v(holder)


def in_native_form(native: str) -> str:
    """The one spelling that the library gives all equal expressions."""
    return _text(_holder(native).lookup("v").__repr__)


def evaluate(native: str, members: str) -> Value:
    """`members` are the attributes in scope, as `name=value;`. Nothing can interrupt this."""
    classad = _classad()
    holder = classad.ClassAd()
    try:
        result = _holder(native).lookup("v").simplify(classad.ClassAd(f"[{members}]"))
        holder["v"] = result
    except classad.ClassAdException:
        return ERROR
    text = _long_form_of_v(holder)
    if literal := value_of_literal(text):
        return literal
    if text[0] == '"':
        return Value(unquote(text), text, "")
    is_number = text[0] in "-0123456789" or text.startswith("real(")
    return Value(result.eval() if is_number else None, text, _text(result.__repr__))


def ads_in_long_form(native: str) -> list[str] | None:
    """Of ads in brackets, one after another or as a list. None if the text is not that."""
    ads, depth, start = [], 0, 0
    for token in syntax.TOKEN.finditer(native):
        if token[0] == "[" and (depth := depth + 1) == 1:
            start = token.start()
        elif token[0] == "]" and (depth := depth - 1) == 0:
            text = syntax.to_native(native[start : token.end()], long_form=False)
            if (holder := _valid_holder(text)) is None:
                return None
            ads.append(_text(holder["v"].printOld))
    return None if depth else ads


def _holder(native: str) -> Any:
    """A ClassAd whose attribute `v` is the expression."""
    return _classad().ClassAd(f"[v={native}\n]")


def _valid_holder(native: str) -> Any | None:
    if "\0" in native or syntax.has_too_many_operators(native):
        return None
    try:
        # Only a single whole expression parses both as a value and as a member of a list.
        _holder(f"{{{native}\n}}")
        return _holder(native)
    except _classad().ClassAdException:
        return None


def _long_form_of_v(holder: Any) -> str:
    return _text(holder.printOld)[len("v = ") : -1]


def _text(render: Callable[[], str]) -> str:
    """The bindings insist on UTF-8, but hand over the bytes when they refuse them."""
    try:
        return render()
    except UnicodeDecodeError as error:
        return decode(error.object)
