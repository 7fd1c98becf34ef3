"""Make the attempts that a tenacity policy allows."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import tenacity

Result = TypeVar("Result")


async def attempts(
    policy: tenacity.AsyncRetrying, attempt: Callable[[], Awaitable[Result]]
) -> Result:
    async def awaited() -> Result:
        return await attempt()

    try:
        return await policy(awaited)
    finally:
        # A used policy refers to itself, and full garbage collections are rare in the daemon.
        policy.iter_state.reset()
