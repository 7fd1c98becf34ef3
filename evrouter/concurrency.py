"""What asyncio lacks: batches, long work that yields, owned tasks, retries and repeating timers."""

import asyncio
import bisect
import contextlib
import logging
import threading
import time
from collections import OrderedDict, deque
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Hashable,
    Iterable,
    Sequence,
)
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

import tenacity

Item = TypeVar("Item")
Result = TypeVar("Result")
Key = TypeVar("Key", bound=tuple[Any, ...])

_LONGEST_REST = 0.5
_LEAST_SHARE = 25  # of a batch: a schedd takes one owner's jobs fastest together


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
        self._waiting: OrderedDict[str, deque[tuple[Item, asyncio.Future[Result]]]] = OrderedDict()
        self._runner: asyncio.Task[None] | None = None

    def __call__(self, item: Item, owner: str = "") -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        if owner not in self._waiting:
            self._waiting[owner] = deque()
        self._waiting[owner].append((item, future))
        if self._runner is None:
            self._runner = asyncio.create_task(self._run())
        return future

    def _next_batch(self) -> list[tuple[Item, asyncio.Future[Result]]]:
        """Owners take turns."""
        batch: list[tuple[Item, asyncio.Future[Result]]] = []
        while self._waiting and (room := self._size - len(batch)):
            owner, waiting = self._waiting.popitem(last=False)
            share = min(max(room // (len(self._waiting) + 1), _LEAST_SHARE), room, len(waiting))
            batch += [each for _ in range(share) if not (each := waiting.popleft())[1].done()]
            if waiting:
                self._waiting[owner] = waiting
        return batch

    async def _run(self) -> None:
        while self._waiting:
            batch = self._next_batch()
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


# The longest that one piece of work goes on before the loop gets a turn.
SLICE = 0.003


async def paced(items: Iterable[Item]) -> AsyncIterator[Item]:
    deadline = time.monotonic() + SLICE
    for item in items:
        yield item
        if time.monotonic() > deadline:
            await asyncio.sleep(0)
            deadline = time.monotonic() + SLICE


log = logging.getLogger(__name__)


class Tasks:
    """At most one task for each key, such as a job."""

    def __init__(self) -> None:
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._tasks

    def start(self, work: Coroutine[None, None, None], key: Hashable = None) -> None:
        """It replaces the task that has this key. One with no key runs beside all others."""
        key = key or object()
        self.cancel(key)
        task = self._tasks[key] = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._ended(key, task))

    def cancel(self, key: Hashable) -> None:
        if task := self._tasks.pop(key, None):
            task.cancel()

    def forget(self, key: Hashable) -> None:
        """For a task that is about to end, so that its key is free at once."""
        self._tasks.pop(key, None)

    def cancel_all(self) -> None:
        for key in list(self._tasks):
            self.cancel(key)

    def _ended(self, key: Hashable, task: asyncio.Task[None]) -> None:
        if self._tasks.get(key) is task:
            del self._tasks[key]
        if not task.cancelled() and task.exception():
            log.error("a background task met a fault in evrouter", exc_info=task.exception())


_LONGEST_SLEEP = 10


async def every(
    interval: Callable[[], float], action: Callable[[], Awaitable[None] | None]
) -> None:
    """An interval of zero is off, until it changes."""
    last = time.monotonic()
    while True:
        seconds = interval()
        left = last + seconds - time.monotonic() if seconds else _LONGEST_SLEEP
        await asyncio.sleep(min(left, _LONGEST_SLEEP))
        if seconds and time.monotonic() >= last + seconds:
            last = time.monotonic()
            if waiting := action():
                await waiting


async def retried(
    attempt: Callable[[], Awaitable[Result]],
    has_failed: Callable[[Result], bool],
    stop: Callable[[tenacity.RetryCallState], bool],
    wait: tenacity.wait.wait_base,
) -> Result:
    """The result of the first attempt that has not failed, or of the last."""
    result = await attempt()
    # Only a failure meets tenacity, which leaves a reference cycle that holds `attempt`.
    if has_failed(result):
        retry = tenacity.retry_if_result(has_failed)
        with contextlib.suppress(tenacity.RetryError):
            async for each in tenacity.AsyncRetrying(retry=retry, stop=stop, wait=wait):
                if each.retry_state.attempt_number > 1:
                    result = await attempt()
                each.retry_state.set_result(result)
    return result


class FairQueue(Generic[Key]):
    """Owners take turns, and each one's keys come in ascending order."""

    def __init__(self) -> None:
        self._keys: OrderedDict[str, list[Key]] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._keys)

    def add(self, owner: str, key: Key) -> None:
        bisect.insort(self._keys.setdefault(owner, []), key)

    def remove(self, owner: str, key: Key) -> None:
        keys = self._keys[owner]
        del keys[bisect.bisect_left(keys, key)]
        if not keys:
            del self._keys[owner]

    def peek(self) -> Key:
        """The key whose turn it is. Its owner goes to the back."""
        owner = next(iter(self._keys))
        self._keys.move_to_end(owner)
        return self._keys[owner][0]


def in_own_thread(function: Callable[[], Result]) -> asyncio.Future[Result]:
    """For a call that may hang. It takes no thread that others need, and does not delay an exit."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(future)
