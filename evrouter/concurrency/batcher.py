"""Gather single awaited calls into batches: at once when idle, larger under load."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_LONGEST_REST = 0.5


class Batcher(Generic[Item, Result]):
    """Runs one batch at a time, and always starts it after its items were added.

    `handle` returns a result or an exception for each item. `rest` is the pause after a batch
    as a multiple of its duration, which caps the share of the schedd's time that it takes.
    """

    def __init__(
        self,
        handle: Callable[[list[Item]], Awaitable[Sequence[Result | Exception]]],
        limit: int = 1000,
        rest: float = 0,
    ) -> None:
        self._handle, self._limit, self._rest = handle, limit, rest
        self._size = limit
        self._waiting: deque[tuple[Item, asyncio.Future[Result]]] = deque()
        self._runner: asyncio.Task[None] | None = None

    def __call__(self, item: Item) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._runner is None:
            self._runner = asyncio.create_task(self._run())
        return future

    async def _run(self) -> None:
        while self._waiting:
            taken = (self._waiting.popleft() for _ in range(min(self._size, len(self._waiting))))
            batch = [(item, future) for item, future in taken if not future.done()]
            started = time.monotonic()
            try:
                results = await self._handle([item for item, _ in batch]) if batch else []
                outcomes = list(zip(batch, results, strict=True))
                self._size = min(2 * self._size, self._limit)
            except Exception as error:
                # So that one item which fails every batch soon has a batch to itself.
                self._size = max(len(batch) // 2, 1)
                outcomes = [(waiter, error) for waiter in batch]
            for (_, future), result in outcomes:
                if future.done():
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)
            await asyncio.sleep(min(self._rest * (time.monotonic() - started), _LONGEST_REST))
        self._runner = None


def shared(
    run: Callable[[list[Item]], Awaitable[object]], limit: int = 100_000, rest: float = 0
) -> Batcher[Item, None]:
    """A batcher whose items all succeed or fail together."""

    async def handle(items: list[Item]) -> list[None]:
        await run(items)
        return [None] * len(items)

    return Batcher(handle, limit, rest)
