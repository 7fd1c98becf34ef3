"""Full garbage collections stall the loop, so they get a fixed share of the time."""

import asyncio
import gc
import time

_SHARE = 0.001
_SHORTEST_INTERVAL = 10


async def collect_garbage() -> None:
    # Left to itself, Python makes them most often in a burst, when they cost most.
    gc.set_threshold(2000, 3, 2**31 - 1)
    while True:
        started = time.thread_time()
        if gc.get_count()[2]:  # else nothing has grown old since the last
            gc.collect()
        await asyncio.sleep(max((time.thread_time() - started) / _SHARE, _SHORTEST_INTERVAL))
