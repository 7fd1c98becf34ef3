"""A ClassAd expression. An `Evaluator` gives its value for an ad."""

from evrouter.classad import syntax
from evrouter.classad.ad import Ad
from evrouter.classad.parsing import ExpressionError, excerpt, parse
from evrouter.classad.reach import reach_of


class Expression:
    """It sees one ad as `MY`, as `TARGET` and unprefixed.

    `long_form=False` reads backslashes as in C. `as_target=False` leaves `TARGET` undefined.
    """

    __slots__ = ("attribute", "evaluated", "mentions", "native", "text")

    def __init__(self, text: str, *, long_form: bool = True, as_target: bool = True) -> None:
        self.text = self.native = self.evaluated = text
        self.attribute = None  # its name, if the expression is nothing but one attribute
        name = text.lower()
        if syntax.ATTRIBUTE_NAME.fullmatch(text) and syntax.mentions(text).names == (name,):
            self.mentions = syntax.mentions(text)
            self.attribute = None if self.mentions.varies else name
            return
        parsed = parse(text, long_form)
        if parsed is None:
            raise ExpressionError(f"not a valid ClassAd expression: {excerpt(text)}")
        self.native, self.mentions = parsed.native, parsed.mentions
        self.evaluated = syntax.target_as_my(parsed.native) if as_target else parsed.native

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def __str__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.evaluated == other.evaluated

    def __hash__(self) -> int:
        return hash(self.evaluated)

    @property
    def is_constant(self) -> bool:
        return not (self.mentions.names or self.mentions.whole_ad or self.mentions.varies)

    def attributes(self, ad: Ad) -> list[str]:
        """The lower-case names that it refers to, directly or through the ad's attributes."""
        return reach_of(self.mentions, ad).names
