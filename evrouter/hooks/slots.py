"""The cap on one keyword's concurrent hooks."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator


class Slots:
    """Update hooks, which never let up, get at most half of the slots and wait behind others."""

    def __init__(self) -> None:
        self._cap = 1
        self._running = {False: 0, True: 0}
        self._waiting: dict[bool, deque[asyncio.Future[None]]] = {False: deque(), True: deque()}

    @contextlib.asynccontextmanager
    async def one(self, cap: int, *, update: bool) -> AsyncIterator[None]:
        self._cap = cap  # a reload may have changed it
        turn = asyncio.get_running_loop().create_future()
        self._waiting[update].append(turn)
        self._hand_out()
        try:
            await turn
            yield
        finally:
            if turn.done() and not turn.cancelled():
                self._running[update] -= 1
                self._hand_out()

    def _hand_out(self) -> None:
        for update, share in ((False, self._cap), (True, max(1, self._cap // 2))):
            waiting = self._waiting[update]
            while (
                waiting
                and self._running[update] < share
                and sum(self._running.values()) < self._cap
            ):
                turn = waiting.popleft()
                if not turn.done():
                    self._running[update] += 1
                    turn.set_result(None)
