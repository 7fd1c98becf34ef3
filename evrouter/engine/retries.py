"""Back off from a step that fails, or that has no effect, and count the jobs that are stuck."""

import time
from typing import NamedTuple

from evrouter.classad.job import JobId
from evrouter.lifecycle import steps
from evrouter.lifecycle.steps import Purpose

_FIRST_DELAY, _LONGEST_DELAY = 0.02, 30


class Retry(NamedTuple):
    step: steps.Action
    since: float
    tries: int = 0
    next_at: float = 0
    error: str = ""


class Retries:
    def __init__(self) -> None:
        self._last: dict[JobId, object] = {}
        self.repeating: dict[JobId, Retry] = {}

    def delay(self, job: JobId, step: steps.Action) -> float:
        """How long the step must wait. Zero counts as a try."""
        if self._last.get(job) != (identity := _identity(step)):
            self._last[job] = identity
            self.repeating.pop(job, None)
            return 0
        now = time.monotonic()
        retry = self.repeating.get(job) or Retry(step, now)
        if now < retry.next_at:
            return retry.next_at - now
        wait = min(_FIRST_DELAY * 2 ** min(retry.tries, 20), _LONGEST_DELAY)
        self.repeating[job] = retry._replace(tries=retry.tries + 1, next_at=now + wait)
        return 0

    def is_news(self, job: JobId, step: steps.Action, error: str) -> bool:
        """Keep a step's error, and say whether it differs from the one before."""
        retry = self.repeating.get(job) or Retry(step, time.monotonic())
        self.repeating[job] = retry._replace(error=error)
        return retry.error != error

    def forget(self, job: JobId) -> None:
        self._last.pop(job, None)
        self.repeating.pop(job, None)

    def stuck(self, after: float) -> list[JobId]:
        long_ago = time.monotonic() - after
        return [job for job, retry in self.repeating.copy().items() if retry.since < long_ago]


def _identity(step: steps.Action) -> object:
    """What makes it the same step again. Values other than mirrored ones may hold the time."""
    if isinstance(step, steps.Write) and step.purpose is not Purpose.MIRROR:
        return step.purpose, step.edit.expect
    return step
