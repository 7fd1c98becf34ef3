"""Evaluate expressions with HTCondor's own library, and keep the results.

Nothing interrupts the library, and a user can write an expression that takes it years. So whoever
makes an evaluator says how it is to treat an expression that is not surely quick.
"""

from collections.abc import Callable, Iterable

from evrouter.classad import library, syntax
from evrouter.classad.ad import Ad
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import parse
from evrouter.classad.reach import QUICK_TEXT, Reach, Results, is_surely_quick, reach_of
from evrouter.classad.value import TOO_COSTLY, UNDEFINED_VALUE, Scalar, Value, value_of_literal

# Takes an expression and the attributes that it can reach, both in the native syntax.
Evaluate = Callable[[str, str], Value]
# Jobs choose the names, so their memory is bounded.
_MOST_NAMES, _LONGEST_NAME = 50_000, 100


class NotQuickError(Exception):
    """The work must be repeated where it can do no harm."""


class Evaluator:
    def __init__(self, costly: Evaluate | None = library.evaluate) -> None:
        """With None, an expression that is not surely quick raises NotQuickError."""
        self._costly = costly
        self.values: Results[Value] = Results(4 << 20)
        # Every attribute that has had a say in a result, in lower case.
        self.names_read: set[str] = set()
        self._varying: Results[bool] = Results(2 << 20)

    def admit(self, *ads: Ad | None) -> None:
        """Raises NotQuickError for an ad so large that even parsing its values could take long."""
        for ad in ads:
            if ad is not None and self._costly is None and ad.size > QUICK_TEXT:
                raise NotQuickError

    def scalar(self, expression: Expression, ad: Ad) -> Scalar:
        """The value, or None for undefined, error, a list or an ad."""
        return self.value(expression, ad).scalar

    def holds(self, expression: Expression | None, ad: Ad) -> bool:
        return expression is not None and self.value(expression, ad).is_true

    def value(self, expression: Expression, ad: Ad) -> Value:
        if expression.attribute:
            if expression.attribute not in self.names_read:
                self.note_read([expression.attribute])
            entry = ad.entries.get(expression.attribute)
            if literal := value_of_literal(entry[1]) if entry else UNDEFINED_VALUE:
                return literal
        native, mentions = expression.evaluated, expression.mentions
        if known := self.values.get(native, mentions, ad):
            return known
        evaluate = library.evaluate if is_surely_quick(native, mentions, ad) else self._costly
        if evaluate is None:
            raise NotQuickError
        reach = reach_of(mentions, ad)
        self.note_read(reach.names)
        value = evaluate(native, _members(ad, reach))
        if not (reach.varies or reach.whole_ad or reach.external or value is TOO_COSTLY):
            self.values.remember(native, reach, ad, value, 2 * len(value.text))
        return value

    def varies_with_time(self, expression: Expression, ad: Ad) -> bool:
        """Whether the value can change while the ad does not. One that can read any attribute,
        as `eval()` can, is taken to do so.
        """
        native, mentions = expression.evaluated, expression.mentions
        if mentions.varies or mentions.whole_ad:
            return True
        if (known := self._varying.get(native, mentions, ad)) is not None:
            return known
        reach = reach_of(mentions, ad)
        self.note_read(reach.names)
        # An evaluator in a worker lives for one batch, and mostly meets values for the first time.
        if not reach.whole_ad and self._costly is None:
            self._varying.remember(native, reach, ad, reach.varies, 0)
        return reach.varies or reach.whole_ad

    def note_read(self, names: Iterable[str]) -> None:
        if len(self.names_read) < _MOST_NAMES:
            self.names_read.update(name[:_LONGEST_NAME] for name in names)

    def may_have_read(self, name: str) -> bool:
        return name[:_LONGEST_NAME] in self.names_read or len(self.names_read) >= _MOST_NAMES


def constant(expression: Expression) -> Scalar:
    """The value of an administrator's expression that is about no job."""
    return Evaluator().scalar(expression, Ad())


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
