"""The limit on one keyword's concurrent hooks."""

import asyncio
import contextlib
from collections import Counter, deque
from collections.abc import AsyncIterator


class Slots:
    """A free slot goes to the owner who has the fewest.

    Update hooks, which never let up, get at most half of the slots and wait behind others.
    """

    def __init__(self) -> None:
        self._limit = 1
        self._running = {False: Counter[str](), True: Counter[str]()}  # by whether they update
        self._waiting: dict[bool, dict[str, deque[asyncio.Future[None]]]] = {False: {}, True: {}}

    @contextlib.asynccontextmanager
    async def one(self, limit: int, owner: str, *, update: bool) -> AsyncIterator[None]:
        self._limit = limit  # a reload may have changed it
        slot = asyncio.get_running_loop().create_future()
        self._waiting[update].setdefault(owner, deque()).append(slot)
        self._hand_out()
        try:
            await slot
            yield
        finally:
            if slot.done() and not slot.cancelled():
                running = self._running[update]
                running[owner] -= 1
                if not running[owner]:
                    del running[owner]
                self._hand_out()

    def _hand_out(self) -> None:
        for update, share in ((False, self._limit), (True, max(1, self._limit // 2))):
            waiting, running = self._waiting[update], self._running[update]
            while waiting and running.total() < min(
                share, self._limit - self._running[not update].total()
            ):
                owner = min(waiting, key=running.__getitem__)
                slots = waiting.pop(owner)
                if not (slot := slots.popleft()).done():
                    running[owner] += 1
                    slot.set_result(None)
                if slots:
                    waiting[owner] = slots  # behind those who have as few
