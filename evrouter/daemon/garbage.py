"""Full garbage collections stall the loop, so they are made only while memory grows."""

import asyncio
import gc
import sys
import time

_GROWTH = 1.05
_SHARE_OF_TIME = 0.001
_SHORTEST_INTERVAL = 10


async def collect_garbage() -> None:
    # Left to itself, Python makes them most often in a burst, when they cost most.
    gc.set_threshold(2000, 3, 2**31 - 1)
    least = sys.getallocatedblocks()
    while True:
        started, blocks = time.thread_time(), sys.getallocatedblocks()
        if blocks > _GROWTH * least:
            gc.collect()
            least = sys.getallocatedblocks()
        least = min(least, blocks)
        spent = time.thread_time() - started
        await asyncio.sleep(max(spent / _SHARE_OF_TIME, _SHORTEST_INTERVAL))
