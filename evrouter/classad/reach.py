"""The attributes of an ad that an expression can reach, and results kept by their values."""

from typing import Any, Generic, NamedTuple, TypeVar

from evrouter.classad import syntax
from evrouter.classad.ad import Ad
from evrouter.classad.cache import BoundedCache
from evrouter.classad.parsing import parse

Result = TypeVar("Result")

Known = tuple[tuple[object, ...], Any]

_MOST_STEPS_KEPT = 16
# Past these, an evaluation is not known to be quick.
_QUICK_REFERENCES, QUICK_TEXT = 500, 32 << 10


class Reach(NamedTuple):
    steps: list[tuple[str, ...]]
    """The names that the expression mentions, then those that their values add, and so on."""
    whole_ad: bool
    varies: bool
    external: bool

    @property
    def names(self) -> list[str]:
        return [name for step in self.steps for name in step]


def reach_of(mentions: syntax.Mentions, ad: Ad) -> Reach:
    step, whole_ad, varies, external, _ = mentions
    steps, seen = [step], set(step)
    pending = tuple(ad.entries) if whole_ad else step
    while pending:
        further = []
        for name in pending:
            entry = ad.entries.get(name)
            if entry and not syntax.is_literal(entry[1]) and (parsed := parse(entry[1])):
                whole_ad |= parsed.mentions.whole_ad
                varies |= parsed.mentions.varies
                external |= parsed.mentions.external
                new = [name for name in parsed.mentions.names if name not in seen]
                seen.update(new)
                further += new
        if pending := tuple(further):
            steps.append(pending)
    return Reach(steps, whole_ad, varies, external)


def is_surely_quick(native: str, mentions: syntax.Mentions, ad: Ad) -> bool:
    """Follow every reference anew, as the library does, so that loops and doublings show."""
    pending, references, text = [mentions], 0, len(native)
    while pending:
        names = pending.pop().plain_references
        if names is None or (references := references + len(names)) > _QUICK_REFERENCES:
            return False
        for _, value in filter(None, map(ad.entries.get, names)):
            text += len(value)
            if text <= QUICK_TEXT and not syntax.is_literal(value) and (parsed := parse(value)):
                pending.append(parsed.mentions)
    return text <= QUICK_TEXT


class _Further(NamedTuple):
    """In place of a result: the values seen so far refer to these attributes too."""

    names: tuple[str, ...]


class Results(Generic[Result]):
    """So that a queue of similar jobs costs few evaluations."""

    def __init__(self, budget: int) -> None:
        self._cache: BoundedCache[tuple[object, ...], Result | _Further] = BoundedCache(budget)

    def entries(self) -> list[Known]:
        """Those of a usual size."""
        return [entry for entry in self._cache.items() if _size(entry[0]) < QUICK_TEXT]

    def learn(self, entries: list[Known]) -> None:
        """Take over what another process has worked out."""
        for key, result in entries:
            self._cache.remember(key, result, _size(key))

    def get(self, native: str, mentions: syntax.Mentions, ad: Ad) -> Result | None:
        lookup = ad.entries.get
        key = (native, *map(lookup, mentions.names))
        while isinstance(known := self._cache.get(key), _Further):
            key += tuple(map(lookup, known.names))
        return known

    def remember(self, native: str, reach: Reach, ad: Ad, result: Result, size: int) -> None:
        if len(reach.steps) > _MOST_STEPS_KEPT:
            return
        key: tuple[object, ...] = (native,)
        size += len(native)
        for step, following in zip(reach.steps, [*reach.steps[1:], None], strict=True):
            entries = tuple(map(ad.entries.get, step))
            key += entries
            size += sum([len(entry[1]) + 200 if entry else 8 for entry in entries])
            self._cache.remember(key, _Further(following) if following else result, size)


def _size(key: tuple[Any, ...]) -> int:
    return sum([len(entry[1]) + 200 for entry in key[1:] if entry])
