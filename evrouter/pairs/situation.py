"""Everything that one decision about a job rests on."""

from dataclasses import dataclass

from evrouter.ads.ad import Ad
from evrouter.ads.expression import Expression
from evrouter.config.hooks import HookSet
from evrouter.config.settings import Settings
from evrouter.pairs.memory import Memory
from evrouter.pairs.pair import Pair

_HOOK_KEYWORD = Expression("HookKeyword")


def hooks_of(ad: Ad | None, settings: Settings) -> HookSet:
    keyword = _HOOK_KEYWORD.evaluate(ad) if ad else None
    return settings.hooks.chosen_by(keyword if isinstance(keyword, str) else None)


@dataclass(slots=True)
class Situation:
    pair: Pair
    memory: Memory
    settings: Settings
    now: float

    @property
    def hooks(self) -> HookSet:
        return hooks_of(self.pair.original or self.pair.copy, self.settings)
