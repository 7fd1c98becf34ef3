"""Run each pair's update hook on a timer, beside its other steps, which never wait for it."""

import asyncio
import logging
import random
import time
from collections import defaultdict
from functools import partial

from evrouter.classad.ad import Ad
from evrouter.classad.job import JobId
from evrouter.concurrency import Tasks
from evrouter.config.hooks import Hook
from evrouter.engine.owners import Owners
from evrouter.engine.parts import Parts
from evrouter.engine.work_queue import AT_ONCE
from evrouter.errors import EvrouterError
from evrouter.hooks.protocol import after_update, copy_input
from evrouter.lifecycle.pair import Pair
from evrouter.routes.final_ad import forged_owner


class UpdateHooks:
    def __init__(self, parts: Parts, owners: Owners) -> None:
        self._parts, self._owners = parts, owners
        self._tasks = Tasks()
        self._hooks: dict[JobId, Hook] = {}
        self._limits = defaultdict[tuple[str, str], asyncio.Semaphore](
            partial(asyncio.Semaphore, AT_ONCE)
        )

    def keep_running(self, job: JobId, route: str, hook: Hook | None) -> None:
        if hook is None:
            self.stop(job)
            return
        self._hooks[job] = hook
        if job not in self._tasks:
            self._tasks.start(self._repeat(job, route), job)

    def stop(self, job: JobId) -> None:
        if self._hooks.pop(job, None):
            self._tasks.cancel(job)

    async def _repeat(self, job: JobId, route: str) -> None:
        configuration = self._parts.configuration
        # Pairs made together would otherwise be due together for ever.
        await asyncio.sleep(random.uniform(0, configuration.settings.update_interval))
        while True:
            async with self._limits[self._hooks[job].keyword, self._parts.work.owner_of(job)]:
                started = time.monotonic()
                if not await self._update(self._parts.pairs.pair(job), route):
                    return
            await asyncio.sleep(started + configuration.settings.update_interval - time.monotonic())

    async def _update(self, pair: Pair, route: str) -> bool:
        if pair.copy_id is None or not pair.copy_may_run:
            return False
        try:
            problem = await self._run(pair, route, pair.copy_id)
        except EvrouterError as error:
            problem = str(error)
        if problem:
            what = "hook output refused"
            self._parts.reporter.note(pair, route, what, problem, logging.WARNING, series="update")
        return True

    async def _run(self, pair: Pair, route: str, copy_id: JobId) -> str | None:
        destination, given = self._parts.queues.destination, pair.copy or Ad()

        def read_input() -> bytes:
            nonlocal given
            given = destination.store.get(copy_id) or given
            return copy_input(given)

        _, printed = await self._owners.run_hook(self._hooks[pair.id], pair, route, read_input)
        edit = after_update(copy_id, given, printed)
        refusal = (await destination.edit(edit)).refusal if edit.values else None
        return forged_owner(given, printed) or refusal
