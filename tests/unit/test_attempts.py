"""Retries leave nothing for the garbage collector, which the daemon seldom runs in full."""

import gc
import weakref

import tenacity

from evrouter.concurrency.attempts import attempts


async def test_a_used_policy_is_freed_at_once():
    results = iter([False, True])

    async def attempt():
        return next(results)

    gc.disable()
    try:
        policy = tenacity.AsyncRetrying(retry=tenacity.retry_if_result(lambda done: not done))
        assert await attempts(policy, attempt) is True
        left = weakref.ref(policy)
        del policy
        assert left() is None
    finally:
        gc.enable()
