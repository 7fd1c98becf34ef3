"""Collect garbage without stalling the loop, however many jobs there are."""

import asyncio
import gc
import sys
import time

_INTERVAL = 1
_BETWEEN_FULL_COLLECTIONS = 3600


async def collect_garbage(is_busy: asyncio.Event) -> None:
    """What survives a second is left out of later collections, until memory has doubled."""
    gc.set_threshold(20_000, 3, 2**31 - 1)
    least, last_full = sys.getallocatedblocks(), time.monotonic()
    while True:
        await is_busy.wait()
        await asyncio.sleep(_INTERVAL)
        if any(gc.get_count()[1:]):
            gc.collect()
            gc.freeze()
        if time.monotonic() > last_full + _BETWEEN_FULL_COLLECTIONS:
            if sys.getallocatedblocks() > 2 * least:
                gc.unfreeze()
                gc.collect()
                gc.freeze()
                least = sys.getallocatedblocks()
            least, last_full = min(least, sys.getallocatedblocks()), time.monotonic()
