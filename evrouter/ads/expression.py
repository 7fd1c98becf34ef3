"""Evaluate ClassAd expressions against an `Ad`, with HTCondor's own evaluator.

A ClassAd is built only from the attributes that an expression can reach, and results are kept by
the values of those attributes, so that a queue of similar jobs costs few evaluations.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

from evrouter.ads import syntax
from evrouter.ads.ad import Ad, unquote
from evrouter.ads.cache import BoundedCache
from evrouter.ads.encoding import decode, one_line
from evrouter.ads.weight import too_heavy
from evrouter.errors import EvrouterError

Scalar = bool | int | float | str | None

_MEGABYTE = 1 << 20


class ExpressionError(EvrouterError):
    """Text that should be a ClassAd expression is not one."""


class Value(NamedTuple):
    """The result of an evaluation."""

    scalar: Scalar
    """None for undefined, error, a time, a list or an ad."""
    text: str
    """In long form."""
    native: str
    """In the native syntax, as `$EVAL` pastes it. Empty for a string."""


class _Parsed(NamedTuple):
    native: str
    canonical: str
    mentions: syntax.Mentions


class _Further(NamedTuple):
    """In place of a result: the values seen so far refer to these attributes too."""

    names: tuple[str, ...]


class _Reach(NamedTuple):
    steps: list[tuple[str, ...]]
    whole_ad: bool
    varies: bool
    external: bool


_ERROR = Value(None, "error", "error")
_UNDEFINED = Value(None, "undefined", "undefined")
_CONSTANTS = {
    "true": Value(True, "true", "true"),
    "false": Value(False, "false", "false"),
    "undefined": _UNDEFINED,
    "error": _ERROR,
}

_parsed: BoundedCache[tuple[str, bool], _Parsed | None] = BoundedCache(16 * _MEGABYTE)
_results: BoundedCache[tuple[object, ...], Value | _Further] = BoundedCache(16 * _MEGABYTE)
_varying: BoundedCache[tuple[object, ...], bool | _Further] = BoundedCache(4 * _MEGABYTE)


@functools.cache
def _classad() -> Any:
    """Import late: `htcondor2` reads the configuration, which must be checked first.

    It is needed because it registers HTCondor's functions and makes `MY` work.
    """
    importlib.import_module("htcondor2")
    return importlib.import_module("classad2")


def forget_results() -> None:
    """Call when user maps have been reloaded."""
    _results.clear()


def _text(render: Callable[[], str]) -> str:
    """The bindings insist on UTF-8, but hand over the bytes when they refuse them."""
    try:
        return render()
    except UnicodeDecodeError as error:
        return decode(error.object)


def _long_form_of_v(holder: Any) -> str:
    return _text(holder.printOld)[len("v = ") : -1]


def _holder(native: str) -> Any | None:
    """A ClassAd whose attribute `v` is the expression, or None if it is not valid."""
    if "\0" in native or syntax.has_too_many_operators(native):
        return None
    classad = _classad()
    try:
        # Only a single whole expression parses both as a value and as a member of a list.
        classad.ClassAd(f"[v={{{native}\n}}]")
        return classad.ClassAd(f"[v={native}\n]")
    except classad.ClassAdException:
        return None


def _parse_uncached(text: str, long_form: bool) -> _Parsed | None:
    native = syntax.to_native(text, long_form=long_form)
    holder = _holder(native)
    if holder is None:
        return None
    return _Parsed(native, _long_form_of_v(holder), syntax.mentions(native))


def _parse(text: str, long_form: bool = True) -> _Parsed | None:
    key = (text, long_form)
    try:
        return _parsed[key]
    except KeyError:
        return _parsed.remember(key, _parse_uncached(text, long_form), 4 * len(text))


def is_valid(text: str) -> bool:
    """Whether `text` is one expression in long form."""
    return syntax.is_literal(text) or _holder(syntax.to_native(text, long_form=True)) is not None


def canonical(text: str, long_form: bool = True) -> str | None:
    """Return an expression as HTCondor prints it in long form, or None if it is not valid."""
    if long_form and syntax.is_literal(text):
        return text
    parsed = _parse(text, long_form)
    return parsed.canonical if parsed else None


def survives_long_form(text: str, long_form: bool = True) -> bool:
    """False for a string that ends in a backslash and is not last: long form cannot write one."""
    parsed = _parse(text, long_form)
    again = parsed and _parse(parsed.canonical)
    if not parsed or not again:
        return False
    holder = _classad().ClassAd
    return repr(holder(f"[v={parsed.native}\n]")) == repr(holder(f"[v={again.native}\n]"))


def _value_of_literal(text: str) -> Value | None:
    if not syntax.is_literal(text):
        return None
    if text[0] == '"':
        return Value(text[1:-1], text, "")
    return _CONSTANTS.get(text) or (None if "." in text else Value(int(text), text, text))


class Expression:
    """An expression that sees one ad as `MY`, as `TARGET` and unprefixed.

    `long_form=False` reads backslashes as in C. `as_target=False` leaves `TARGET` undefined.
    """

    __slots__ = ("_attribute", "_mentions", "_native", "native", "text")

    def __init__(self, text: str, *, long_form: bool = True, as_target: bool = True) -> None:
        self.text = text
        self.native = text
        self._attribute = None
        name = text.lower()
        if syntax.ATTRIBUTE_NAME.fullmatch(text) and syntax.mentions(text).names == (name,):
            self._native, self._mentions = text, syntax.mentions(text)
            self._attribute = None if self._mentions.varies else name
            return
        parsed = _parse(text, long_form)
        if parsed is None:
            raise ExpressionError(f"not a valid ClassAd expression: {excerpt(text)}")
        self.native = parsed.native
        self._native = syntax.target_as_my(parsed.native) if as_target else parsed.native
        self._mentions = parsed.mentions

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def __str__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self._native == other._native

    def __hash__(self) -> int:
        return hash(self._native)

    @property
    def is_constant(self) -> bool:
        return not (self._mentions.names or self._mentions.whole_ad or self._mentions.varies)

    def evaluate(self, ad: Ad) -> Scalar:
        """The value, or None for undefined, error, a list or an ad."""
        return self.value(ad).scalar

    def holds(self, ad: Ad) -> bool:
        """Whether the value is true, or a number other than zero."""
        scalar = self.value(ad).scalar
        return bool(scalar) and not isinstance(scalar, str)

    def value(self, ad: Ad) -> Value:
        lookup = ad.entries.get
        if self._attribute:
            entry = lookup(self._attribute)
            if literal := _value_of_literal(entry[1]) if entry else _UNDEFINED:
                return literal
        key = (self._native, *map(lookup, self._mentions.names))
        known = _results.get(key)
        while isinstance(known, _Further):
            key += tuple(map(lookup, known.names))
            known = _results.get(key)
        if known is not None:
            return known
        reach = self._reach(ad)
        value = self._compute(ad, reach)
        if not (reach.varies or reach.whole_ad or reach.external):
            self._remember(_results, ad, reach, value, 2 * len(value.text))
        return value

    def varies_with_time(self, ad: Ad) -> bool:
        """Whether the value can change while the ad does not. `eval()` is taken to do so."""
        if self._mentions.varies:
            return True
        lookup = ad.entries.get
        key = (self._native, *map(lookup, self._mentions.names))
        known = _varying.get(key)
        while isinstance(known, _Further):
            key += tuple(map(lookup, known.names))
            known = _varying.get(key)
        if known is not None:
            return known
        reach = self._reach(ad)
        if not reach.whole_ad:
            self._remember(_varying, ad, reach, reach.varies, 0)
        return reach.varies

    def attributes(self, ad: Ad) -> list[str]:
        """The lower-case names that it refers to, directly or through the ad's attributes."""
        return [name for step in self._reach(ad).steps for name in step]

    def _reach(self, ad: Ad) -> _Reach:
        step, whole_ad, varies, external = self._mentions
        steps, seen = [step], set(step)
        pending = tuple(ad.entries) if whole_ad else step
        while pending:
            further = []
            for name in pending:
                entry = ad.entries.get(name)
                if entry and not syntax.is_literal(entry[1]) and (parsed := _parse(entry[1])):
                    whole_ad |= parsed.mentions.whole_ad
                    varies |= parsed.mentions.varies
                    external |= parsed.mentions.external
                    new = [name for name in parsed.mentions.names if name not in seen]
                    seen.update(new)
                    further += new
            if pending := tuple(further):
                steps.append(pending)
        return _Reach(steps, whole_ad, varies, external)

    def _remember(
        self, cache: BoundedCache[Any, Any], ad: Ad, reach: _Reach, result: object, size: int
    ) -> None:
        if len(reach.steps) > 16:
            return
        key: tuple[object, ...] = (self._native,)
        size += len(self._native)
        for step, following in zip(reach.steps, [*reach.steps[1:], None], strict=True):
            entries = tuple(map(ad.entries.get, step))
            key += entries
            size += sum([len(entry[1]) + 200 if entry else 8 for entry in entries])
            cache.remember(key, _Further(following) if following else result, size)

    def _compute(self, ad: Ad, reach: _Reach) -> Value:
        names = ad.entries if reach.whole_ad else [name for step in reach.steps for name in step]
        if (reach.whole_ad or len(reach.steps) > 1) and too_heavy(ad, names):
            return _ERROR
        members = [_member(*entry) for entry in map(ad.entries.get, names) if entry]
        classad = _classad()
        holder = classad.ClassAd()
        try:
            scope = classad.ClassAd(f"[{''.join(members)}]")
            result = classad.ClassAd(f"[v={self._native}\n]").lookup("v").simplify(scope)
            holder["v"] = result
        except classad.ClassAdException:
            return _ERROR
        text = _long_form_of_v(holder)
        if literal := _value_of_literal(text):
            return literal
        if text[0] == '"':
            return Value(unquote(text), text, "")
        is_number = text[0] in "-0123456789" or text.startswith("real(")
        return Value(result.eval() if is_number else None, text, _text(result.__repr__))


def _member(name: str, text: str) -> str:
    """One attribute in the native syntax. A value that does not parse is `error`."""
    if name.lower() in syntax.SCOPES or not syntax.ATTRIBUTE_NAME.fullmatch(name):
        return ""
    if text.isascii() and "\\" not in text and syntax.is_literal(text):
        return f"'{name}'={text};"
    parsed = _parse(text)
    return f"'{name}'={parsed.native if parsed else 'error'}\n;"


def excerpt(text: str) -> str:
    """`text`, short and printable enough for a message."""
    text = syntax.reveal(text).strip()
    return one_line(text, 200) + ("..." if len(text) > 200 else "") or "(nothing)"


def native_string(text: str) -> str:
    """Return `text` as a string literal in the native syntax."""
    literal = syntax.to_native(f'"{syntax.protect(text)}"', long_form=False)
    return repr(_classad().ClassAd(f"[v={literal}]").lookup("v"))
