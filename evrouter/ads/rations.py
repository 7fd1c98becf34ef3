"""How much time a job's owner may have the router spend on expressions that could explode.

The caller waits for each evaluation, so a limit on one alone would not do: a user has many jobs.
"""

import logging
import time

from evrouter.ads.ad import Ad
from evrouter.ads.encoding import one_line
from evrouter.ads.parsing import excerpt
from evrouter.ads.sandbox import Sandbox
from evrouter.ads.value import TOO_COSTLY, WHY_TOO_COSTLY, Value

log = logging.getLogger(__name__)

# All in seconds of CPU. What any sound expression needs is not counted.
_FREE, _FREE_FOR_EACH_BYTE = 0.002, 1e-7
_FULL_RATION, _REFILL_EACH_SECOND = 1.0, 0.01
# Each look at a job gets this much, so that an owner's bad jobs do not spoil their good ones.
_FOR_EACH_LOOK = 0.02
_BETWEEN_WARNINGS = 60


class Rations:
    def __init__(self) -> None:
        self.sandbox = Sandbox()
        self._left: dict[str | None, tuple[float, float]] = {}  # by owner: how much, and when
        self._quiet_until: dict[str | None, float] = {}
        self._last_ad: Ad | None = None

    def evaluate(self, native: str, members: str, ad: Ad) -> Value:
        owner, now = ad.string("Owner"), time.monotonic()
        left, since = self._left.get(owner, (_FULL_RATION, now))
        left = min(left + (now - since) * _REFILL_EACH_SECOND, _FULL_RATION)
        if ad is not self._last_ad or not ad:
            self._last_ad, left = ad, max(left, _FOR_EACH_LOOK)
        if left < _FREE:
            return TOO_COSTLY
        free = _FREE + _FREE_FOR_EACH_BYTE * (len(native) + len(members))
        value, used = self.sandbox.evaluate(native, members, free + left)
        self._left[owner] = (max(left - max(used - free, 0), 0), now)
        if value is TOO_COSTLY and now > self._quiet_until.get(owner, 0):
            self._quiet_until[owner] = now + _BETWEEN_WARNINGS
            log.warning(
                "`%s` is an error for a job of %s: %s",
                excerpt(native),
                one_line(owner or "an unknown owner"),
                WHY_TOO_COSTLY,
            )
        return value
