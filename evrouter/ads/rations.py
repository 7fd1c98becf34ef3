"""How much of the router's time a job's owner may take with expressions that could explode.

The caller waits for each evaluation, so a limit on one alone would not do: a user has many jobs.
An owner who has taken more than their share is in debt, and their jobs wait until it is paid off.
"""

import logging
import time

from evrouter.ads.ad import Ad
from evrouter.ads.encoding import one_line
from evrouter.ads.parsing import excerpt
from evrouter.ads.sandbox import Sandbox
from evrouter.ads.value import TOO_COSTLY, WHY_TOO_COSTLY, Value

log = logging.getLogger(__name__)

# All in seconds of CPU. What any ordinary expression needs is not counted.
_FREE, _FREE_FOR_EACH_BYTE = 0.002, 1e-7
_FOR_ONE_AD = 1.0
_CREDIT, _SHARE = 1.0, 0.25
# Work that cannot wait, such as the answer to a command, can run up a debt past this.
_DEEP_DEBT, _FOR_ONE_AD_IN_DEEP_DEBT = 4.0, 0.02
_BETWEEN_WARNINGS = 60


class Rations:
    def __init__(self) -> None:
        self.sandbox = Sandbox()
        self._full_at: dict[str | None, float] = {}  # by owner: when all credit is restored
        self._quiet_until: dict[str | None, float] = {}
        self._last_ad: Ad | None = None
        self._left_for_it = 0.0

    def wait_for(self, ad: Ad) -> float:
        """The seconds until this job's owner is out of debt."""
        return self._debt(ad.string("Owner")) / _SHARE if self._full_at else 0

    def evaluate(self, native: str, members: str, ad: Ad) -> Value:
        owner = ad.string("Owner")
        if ad is not self._last_ad or not ad:
            is_deep = self._debt(owner) > _DEEP_DEBT
            self._last_ad = ad
            self._left_for_it = _FOR_ONE_AD_IN_DEEP_DEBT if is_deep else _FOR_ONE_AD
        if self._left_for_it < _FREE:
            return TOO_COSTLY
        free = _FREE + _FREE_FOR_EACH_BYTE * (len(native) + len(members))
        started = time.monotonic()
        value, used = self.sandbox.evaluate(native, members, free + self._left_for_it)
        if used > free:
            self._left_for_it -= used - free
            full_at = max(self._full_at.get(owner, 0), started)
            self._full_at[owner] = full_at + (used - free) / _SHARE
        if value is TOO_COSTLY and started > self._quiet_until.get(owner, 0):
            self._quiet_until[owner] = started + _BETWEEN_WARNINGS
            whose = one_line(owner or "an unknown owner")
            log.warning("`%s` fails for a job of %s: %s", excerpt(native), whose, WHY_TOO_COSTLY)
        return value

    def _debt(self, owner: str | None) -> float:
        return max((self._full_at.get(owner, 0) - time.monotonic()) * _SHARE - _CREDIT, 0)
