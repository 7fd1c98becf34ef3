"""Run each pair's update hook on a timer, beside its other steps, which never wait for it."""

import asyncio
import logging
import random
import time
from collections import defaultdict

from evrouter.ads.ad import Ad
from evrouter.ads.edit import Edit
from evrouter.ads.job import JobId, Status
from evrouter.concurrency.tasks import Tasks
from evrouter.config.hooks import Hook, HookType
from evrouter.daemon.actions.owners import Owners
from evrouter.daemon.actions.reporter import Reporter
from evrouter.daemon.configuration import Configuration
from evrouter.daemon.tracking.copies import Copies
from evrouter.daemon.tracking.queues import Queues
from evrouter.daemon.tracking.turns import AT_ONCE
from evrouter.errors import EvrouterError
from evrouter.hooks.protocol import copy_input
from evrouter.pairs import attributes as attr
from evrouter.pairs.foreign_values import forged_owner, hook_changes
from evrouter.pairs.memory import Memory
from evrouter.pairs.pair import status_of
from evrouter.pairs.situation import Situation


class UpdateHooks:
    def __init__(
        self,
        configuration: Configuration,
        queues: Queues,
        copies: Copies,
        owners: Owners,
        reporter: Reporter,
    ) -> None:
        self._configuration, self._queues, self._copies = configuration, queues, copies
        self._owners, self._reporter = owners, reporter
        self._tasks = Tasks()
        self._turns: defaultdict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(AT_ONCE)
        )
        self.stop = self._tasks.cancel

    def keep_running(self, now: Situation) -> None:
        job = now.pair.job
        if job not in self._tasks and now.pair.copy_may_run and HookType.UPDATE in now.hooks.hooks:
            self._tasks.start(self._repeat(job, now.memory, self._turns[now.hooks.keyword]), job)

    async def _repeat(self, job: JobId, memory: Memory, turns: asyncio.Semaphore) -> None:
        # Pairs made together would otherwise be due together for ever.
        await asyncio.sleep(random.uniform(0, self._configuration.settings.update_interval))
        while True:
            async with turns:
                started = time.monotonic()
                if not await self._update(job, memory):
                    return
            interval = self._configuration.settings.update_interval
            await asyncio.sleep(started + interval - time.monotonic())

    async def _update(self, job: JobId, memory: Memory) -> bool:
        now = Situation(self._copies.pair(job), memory, self._configuration.settings, time.time())
        hook, copy_id = now.hooks.hooks.get(HookType.UPDATE), now.pair.copy_id
        if hook is None or copy_id is None or not now.pair.copy_may_run:
            return False
        try:
            problem = await self._run(hook, now, copy_id)
        except EvrouterError as error:
            problem = str(error)
        if problem:
            self._reporter.note(now, "hook output refused", problem, logging.WARNING)
        return True

    async def _run(self, hook: Hook, now: Situation, copy_id: JobId) -> str | None:
        destination, given = self._queues.destination, now.pair.copy or Ad()

        def read_input() -> bytes:
            nonlocal given
            given = destination.get(copy_id) or given
            return copy_input(given)

        printed = (await self._owners.run_hook(hook, now, read_input)).printed
        # We hold the copy in the queue by this, and must still be able to read its result.
        printed.discard(attr.LEAVE_IN_QUEUE)
        edit = Edit(copy_id, {**hook_changes(given, printed)}, as_owner=True, best_effort=True)
        if status_of(printed) not in (None, status_of(given)):
            edit.expect = {"JobStatus": given.get("JobStatus")}
            # A hook can complete a job that runs outside HTCondor, which then has nothing to stop.
            edit.destroy = (status_of(given), status_of(printed)) == (Status.IDLE, Status.COMPLETED)
        refusal = (await destination.edit(edit)).refusal if edit.values else None
        return forged_owner(given, printed) or refusal
