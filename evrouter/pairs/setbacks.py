"""What a job remembers of a failed try: why, where, and how long to cool down."""

import itertools
import math

from evrouter.ads.ad import Ad, quote
from evrouter.ads.edit import Values
from evrouter.ads.encoding import one_line
from evrouter.config.settings import Settings
from evrouter.pairs import attributes as attr
from evrouter.pairs.endings import FAILED_COPY, Ending
from evrouter.pairs.mirror import matched_machines
from evrouter.pairs.situation import Situation

_MOST_DOUBLINGS = 6


def setback_record(now: Situation, ending: Ending, original: Ad) -> Values:
    settings, copy = now.settings, now.pair.copy
    failures = max(original.integer(attr.FAILURES) or 0, 0) + 1
    # The first failed copy is most often bad luck, and its job goes out again at once.
    doublings = failures - (2 if ending.outcome in FAILED_COPY else 1)
    wait = settings.cool_down * 2 ** min(doublings, _MOST_DOUBLINGS) if doublings >= 0 else 0
    values: Values = {
        attr.FAILURES: str(failures),
        attr.REASON: quote(one_line(f"route {now.memory.route}: {ending.reason}")),
        attr.RETRY_AFTER: str(math.ceil(now.now + wait) if wait else 0),
    }
    if copy and ending.outcome in FAILED_COPY:
        routes = [now.memory.route, *failed_routes(original)][: settings.history_length]
        values |= {f"{attr.LAST_ROUTE}{age}": quote(name) for age, name in enumerate(routes)}
        values |= matched_machines(original, copy)
    return values


def failed_routes(ad: Ad) -> list[str]:
    """The most recent comes first."""
    names = (ad.string(f"{attr.LAST_ROUTE}{age}") for age in itertools.count())
    return [name for name in itertools.takewhile(bool, names) if name]


def cools_down_until(ad: Ad, settings: Settings, now: float) -> float | None:
    until = ad.integer(attr.RETRY_AFTER) or 0
    # Further off than any cool-down means that the clock has been set back.
    longest = settings.cool_down * 2**_MOST_DOUBLINGS + 1
    return until if now < until <= now + longest else None
