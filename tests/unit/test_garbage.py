"""Reference cycles that were in use for a while are collected too."""

import subprocess
import sys

# In a process of its own, since it changes how the whole interpreter collects.
PROGRAM = """
import asyncio, gc, weakref
from evrouter.daemon.garbage import collect_garbage

class Cycle:
    def __init__(self):
        self.itself, self.load = self, [[] for _ in range(30_000)]

async def main():
    is_busy = asyncio.Event()
    is_busy.set()
    task = asyncio.create_task(collect_garbage(is_busy))
    await asyncio.sleep(0)
    cycle = Cycle()
    while not gc.get_freeze_count():
        await asyncio.sleep(0.1)
    cycle = weakref.ref(cycle)
    gc.collect()
    assert cycle(), "it was not left out of ordinary collections"
    while cycle():
        await asyncio.sleep(0.1)

asyncio.run(main())
"""


def test_a_cycle_that_survived_a_collection_goes_once_memory_has_grown():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")
