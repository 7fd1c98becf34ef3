"""Go through a long sequence without holding up the event loop."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

Item = TypeVar("Item")


async def paced(items: Iterable[Item], between_pauses: int = 200) -> AsyncIterator[Item]:
    for number, item in enumerate(items, 1):
        yield item
        if number % between_pauses == 0:
            await asyncio.sleep(0)
