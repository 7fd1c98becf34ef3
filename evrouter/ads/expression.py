"""Evaluate ClassAd expressions against an `Ad`, with HTCondor's own evaluator.

A ClassAd is built only from the attributes that an expression can reach.
"""

from evrouter.ads import library, syntax
from evrouter.ads.ad import Ad
from evrouter.ads.parsing import ExpressionError, excerpt, parse
from evrouter.ads.rations import Rations
from evrouter.ads.reach import Reach, Results, is_surely_quick, reach_of
from evrouter.ads.value import TOO_COSTLY, UNDEFINED_VALUE, Scalar, Value, value_of_literal

_values: Results[Value] = Results(4 << 20)
_varying: Results[bool] = Results(2 << 20)
_rations = Rations()


def forget_results() -> None:
    """Call when user maps have been reloaded."""
    _values.clear()
    _rations.sandbox.close()


def owners_wait(ad: Ad | None) -> float:
    """The seconds for which a job must be left alone, after costly expressions of its owner's."""
    return _rations.wait_for(ad) if ad else 0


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
        parsed = parse(text, long_form)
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
        return self.value(ad).is_true

    def value(self, ad: Ad) -> Value:
        if self._attribute:
            entry = ad.entries.get(self._attribute)
            if literal := value_of_literal(entry[1]) if entry else UNDEFINED_VALUE:
                return literal
        if known := _values.get(self._native, self._mentions, ad):
            return known
        reach = reach_of(self._mentions, ad)
        if is_surely_quick(self._native, self._mentions, ad):
            value = library.evaluate(self._native, _members(ad, reach))
        else:
            value = _rations.evaluate(self._native, _members(ad, reach), ad)
        if not (reach.varies or reach.whole_ad or reach.external or value is TOO_COSTLY):
            _values.remember(self._native, reach, ad, value, 2 * len(value.text))
        return value

    def varies_with_time(self, ad: Ad) -> bool:
        """Whether the value can change while the ad does not. `eval()` is taken to do so."""
        if self._mentions.varies:
            return True
        if (known := _varying.get(self._native, self._mentions, ad)) is not None:
            return known
        reach = reach_of(self._mentions, ad)
        if not reach.whole_ad:
            _varying.remember(self._native, reach, ad, reach.varies, 0)
        return reach.varies

    def attributes(self, ad: Ad) -> list[str]:
        """The lower-case names that it refers to, directly or through the ad's attributes."""
        return reach_of(self._mentions, ad).names


def _members(ad: Ad, reach: Reach) -> str:
    names = ad.entries if reach.whole_ad else reach.names
    return "".join([_member(*entry) for entry in map(ad.entries.get, names) if entry])


def _member(name: str, text: str) -> str:
    """One attribute in the native syntax. A value that does not parse is `error`."""
    if name.lower() in syntax.SCOPES or not syntax.ATTRIBUTE_NAME.fullmatch(name):
        return ""
    if text.isascii() and "\\" not in text and syntax.is_literal(text):
        return f"'{name}'={text};"
    parsed = parse(text)
    return f"'{name}'={parsed.native if parsed else 'error'}\n;"
