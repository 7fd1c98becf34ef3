"""A cache whose memory is bounded, because jobs choose what goes into it."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")

_ENTRY_OVERHEAD = 400


class BoundedCache(dict[K, V]):
    """Read it as a dict and write with `remember`. It starts afresh when it is full.

    That keeps a hit as cheap as a plain look-up, which tracking the last use would not.
    """

    __slots__ = ("_budget", "_used")

    def __init__(self, budget: int) -> None:
        super().__init__()
        self._budget = budget
        self._used = 0

    def remember(self, key: K, value: V, size: int) -> V:
        """Keep and return `value`. `size` is the length of the text that the entry holds."""
        size += _ENTRY_OVERHEAD
        if size <= self._budget // 8:
            if self._used + size > self._budget:
                self.clear()
            self._used += size
            self[key] = value
        return value

    def clear(self) -> None:
        super().clear()
        self._used = 0
