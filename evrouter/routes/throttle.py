"""Slow a route down while its jobs fail faster than its `FailureRateThreshold`."""

from dataclasses import dataclass

# A throttle that has grown to this many times the tolerated failures is lifted.
_LIFT_FACTOR = 10_000


@dataclass
class Throttle:
    """Counts one interval's jobs. The allowance follows the same curve as the stock router's."""

    allowance: float | None = None  # new jobs in an interval; None is no limit
    routed: int = 0
    succeeded: int = 0
    failed: int = 0

    @property
    def exhausted(self) -> bool:
        return self.allowance is not None and self.routed >= self.allowance

    def end_interval(self, seconds: float, failures_per_second: float, live_jobs: int) -> None:
        tolerated = failures_per_second * seconds
        if self.failed > tolerated:
            # As many jobs as would give the tolerated number of failures, at the share just seen.
            share = self.failed / (self.failed + self.succeeded + live_jobs)
            self.allowance = max(tolerated / share, 1)
        elif self.allowance is not None:
            score = 3 * self.succeeded - 2 * self.failed
            growth = 2 + (score / (self.succeeded + self.failed) if score > 0 else score)
            self.allowance *= max(growth, 1)
            if self.allowance > tolerated * _LIFT_FACTOR:
                self.allowance = None
        self.routed = self.succeeded = self.failed = 0
