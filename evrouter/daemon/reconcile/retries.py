"""Back off from a step that fails, or that has no effect, and count the jobs that are stuck."""

import time
from dataclasses import dataclass

from evrouter.ads.job import JobId
from evrouter.pairs import steps

_FIRST_DELAY, _LONGEST_DELAY = 0.02, 30


@dataclass(slots=True)
class Tries:
    step: object
    since: float
    count: int = 0
    next_at: float = 0
    error: str = ""


class Retries:
    def __init__(self) -> None:
        self._last: dict[JobId, object] = {}
        self.repeating: dict[JobId, Tries] = {}

    def delay(self, job: JobId, step: steps.Action) -> float:
        """How long the step must wait. Zero counts as a try."""
        # An edit's values may hold the time.
        is_timed = isinstance(step, steps.Edit) and step.purpose is not steps.Purpose.MIRROR
        same = (
            (step.purpose, step.edit.expect) if is_timed and isinstance(step, steps.Edit) else step
        )
        if self._last.get(job) != same:
            self._last[job] = same
            self.repeating.pop(job, None)
            return 0
        now = time.monotonic()
        tries = self.repeating.setdefault(job, Tries(step, now))
        if now < tries.next_at:
            return tries.next_at - now
        tries.next_at = now + min(_FIRST_DELAY * 2 ** min(tries.count, 20), _LONGEST_DELAY)
        tries.count += 1
        return 0

    def is_news(self, job: JobId, step: steps.Action, error: str) -> bool:
        """Keep a step's error, and say whether it differs from the one before."""
        tries = self.repeating.setdefault(job, Tries(step, time.monotonic()))
        earlier, tries.error = tries.error, error
        return earlier != error

    def forget(self, job: JobId) -> None:
        self._last.pop(job, None)
        self.repeating.pop(job, None)

    def stuck(self, after: float) -> list[JobId]:
        long_ago = time.monotonic() - after
        return [job for job, tries in self.repeating.copy().items() if tries.since < long_ago]
