"""Do long work without holding up the event loop."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

Item = TypeVar("Item")

# The longest that one piece of work goes on before the loop gets a turn.
SLICE = 0.003


async def paced(items: Iterable[Item]) -> AsyncIterator[Item]:
    deadline = time.monotonic() + SLICE
    for item in items:
        yield item
        if time.monotonic() > deadline:
            await asyncio.sleep(0)
            deadline = time.monotonic() + SLICE
