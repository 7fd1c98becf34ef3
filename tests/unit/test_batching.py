"""Batches, the constraints that select their jobs, and retries."""

import asyncio
import random

import pytest
import tenacity

from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.job import JobId
from evrouter.concurrency import Batcher, retried
from evrouter.queue.queries import any_of


class Doubler:
    def __init__(self):
        self.batches, self.gate = [], asyncio.Event()

    async def __call__(self, items):
        self.batches.append(items)
        await self.gate.wait()
        if "all" in items:
            raise OSError("all")
        return [ValueError(item) if item == "one" else item * 2 for item in items]


async def test_the_first_call_goes_at_once_and_later_ones_gather():
    handle = Doubler()
    batcher = Batcher(handle, limit=3)
    first = batcher(1)
    await asyncio.sleep(0)
    rest = [batcher(number) for number in range(2, 7)]
    handle.gate.set()
    assert await asyncio.gather(first, *rest) == [2, 4, 6, 8, 10, 12]
    assert handle.batches == [[1], [2, 3, 4], [5, 6]]


async def test_failures_and_cancelled_callers_strand_nobody():
    handle = Doubler()
    batcher = Batcher(handle)
    cancelled, failing, fine = batcher(1), batcher("one"), batcher(2)
    await asyncio.sleep(0)
    cancelled.cancel()
    handle.gate.set()
    with pytest.raises(ValueError, match="one"):
        await failing
    assert await fine == 4
    with pytest.raises(OSError, match="all"):
        await batcher("all")
    assert await batcher(3) == 6


def test_a_constraint_selects_exactly_its_jobs():
    rng = random.Random(4)
    universe = [JobId(cluster, proc) for cluster in range(1, 7) for proc in range(6)]
    for _ in range(60):
        chosen = set(rng.sample(universe, rng.randrange(len(universe))))
        test = Expression(any_of(chosen))
        ads = {
            job: Ad.of({"ClusterId": str(job.cluster), "ProcId": str(job.proc)}) for job in universe
        }
        assert {job for job, ad in ads.items() if Evaluator().holds(test, ad)} == chosen


def attempts(results, most):
    """The result that `retried` gives, and how many attempts it made."""
    left = list(results)

    async def attempt():
        return left.pop(0)

    policy = (tenacity.stop_after_attempt(most), tenacity.wait_none())
    result = asyncio.run(retried(attempt, lambda each: each.startswith("bad"), *policy))
    return result, len(results) - len(left)


def test_an_attempt_is_repeated_until_it_works_or_the_policy_stops():
    assert attempts(["good", "bad"], 3) == ("good", 1)
    assert attempts(["bad", "bad", "good", "bad"], 4) == ("good", 3)
    assert attempts(["bad 1", "bad 2", "good"], 2) == ("bad 2", 2)
    assert attempts(["bad", "good"], 1) == ("bad", 1)
