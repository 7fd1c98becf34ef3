"""A cap on one owner's steps of one kind that are under way at once.

It keeps a burst from filling the batches ahead of other users' jobs, and from filling memory:
a job that waits for its turn is only an id.
"""

from collections import Counter, OrderedDict
from collections.abc import Hashable

from evrouter.ads.job import JobId

AT_ONCE = 500


class Turns:
    def __init__(self) -> None:
        self._taken: Counter[Hashable] = Counter()
        self._lines: dict[Hashable, OrderedDict[JobId, None]] = {}
        self._may_be_free: OrderedDict[Hashable, None] = OrderedDict()

    def __len__(self) -> int:
        """How many jobs are waiting."""
        return sum(map(len, list(self._lines.values())))

    def is_free(self, lane: Hashable, job: JobId) -> bool:
        """If it is not, the job waits in line."""
        if self._taken[lane] < AT_ONCE:
            return True
        self._lines.setdefault(lane, OrderedDict()).setdefault(job)
        return False

    def take(self, lane: Hashable) -> None:
        self._taken[lane] += 1

    def give_back(self, lane: Hashable) -> None:
        self._taken[lane] -= 1
        if lane in self._lines:
            self._may_be_free[lane] = None

    def next_in_line(self) -> JobId | None:
        while self._may_be_free:
            lane, _ = self._may_be_free.popitem(last=False)
            if self._taken[lane] < AT_ONCE and (line := self._lines.get(lane)):
                self._may_be_free[lane] = None
                job, _ = line.popitem(last=False)
                if not line:
                    del self._lines[lane]
                return job
        return None
