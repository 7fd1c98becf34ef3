"""Repeat an action at an interval that may change."""

import asyncio
import time
from collections.abc import Awaitable, Callable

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
