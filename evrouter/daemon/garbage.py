"""Collect garbage without stalling the loop, however many jobs there are."""

import asyncio
import gc
import sys
import time

_INTERVAL = 1
# A full collection stalls the loop for longer the more there is, so it is then made more seldom.
_BLOCKS_FOR_A_SECOND = 10_000
_GROWTH = 1.1


async def collect_garbage(is_busy: asyncio.Event) -> None:
    """What survives a second is left out of later collections, until memory has grown.

    A step that retries leaves a reference cycle, which can keep a whole old configuration alive.
    """
    gc.set_threshold(20_000, 3, 2**31 - 1)
    least, last_full = sys.getallocatedblocks(), time.monotonic()
    while True:
        await is_busy.wait()
        await asyncio.sleep(_INTERVAL)
        if any(gc.get_count()[1:]):
            gc.collect()
            gc.freeze()
        blocks = sys.getallocatedblocks()
        if time.monotonic() > last_full + blocks / _BLOCKS_FOR_A_SECOND:
            if blocks > _GROWTH * least:
                gc.unfreeze()
                gc.collect()
                gc.freeze()
                least = sys.getallocatedblocks()
            least, last_full = min(least, sys.getallocatedblocks()), time.monotonic()
