"""How much text an expression stands for once every reference to an attribute is followed.

The evaluator follows each reference anew, so a few attributes that each name the next one twice
would take it exponential time and memory.
"""

from collections import Counter
from collections.abc import Iterable

from evrouter.ads import syntax
from evrouter.ads.ad import Ad

MAX_WEIGHT = 16 << 20


def too_heavy(ad: Ad, names: Iterable[str]) -> bool:
    """Whether references make any of these lower-case attributes weigh more than the limit."""
    weights: dict[str, int] = {}
    # An attribute is pushed twice: to find its references, and to add up their weights.
    stack: list[tuple[str, Counter[str] | None]] = [(name, None) for name in names]
    while stack:
        name, references = stack.pop()
        if references is not None:
            added = sum(weights.get(other, 0) * count for other, count in references.items())
            if added > MAX_WEIGHT:
                return True
            weights[name] += added
        elif name not in weights and (entry := ad.entries.get(name)):
            weights[name] = len(entry[1])
            if not syntax.is_literal(entry[1]):
                references = _references(entry[1])
                stack += [(name, references), *((other, None) for other in references)]
    return False


def _references(text: str) -> Counter[str]:
    tokens = syntax.TOKEN.finditer(syntax.to_native(text, long_form=True))
    return Counter((token[1] or token[3] or "").strip("'").lower() for token in tokens)
