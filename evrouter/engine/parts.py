"""The parts that watch the queues and change nothing in them. A dry run needs no others."""

import asyncio
import math
from collections.abc import Callable
from functools import partial

from evrouter.classad.job import JobId
from evrouter.concurrency import every, paced
from evrouter.engine.capacity import Capacity
from evrouter.engine.evaluations import Evaluations
from evrouter.engine.pairs import Pairs
from evrouter.engine.queues import Marker, Queues
from evrouter.engine.reporter import Reporter
from evrouter.engine.timers import Timers
from evrouter.engine.work_queue import WorkQueue
from evrouter.lifecycle.states import State
from evrouter.queue.store import JobStore
from evrouter.routes.configuration import Configuration
from evrouter.routes.limits import Limits
from evrouter.state.stored import Link, Stored
from evrouter.telemetry.metrics import Metrics
from evrouter.workers.pool import Workers
from evrouter.workers.spawner import Spawner


class Parts:
    def __init__(
        self, configuration: Configuration, spawner: Spawner, stored: Stored, *, read_only: bool
    ) -> None:
        settings = configuration.settings
        originals = JobStore()
        copies = originals if settings.destination is settings.source else JobStore()
        self.configuration, self.metrics = configuration, Metrics()
        self.states: dict[JobId, State] = {}  # of the jobs that the router is busy with
        work = self.work = WorkQueue(originals)
        self.timers = Timers(work)
        self.workers = Workers(spawner, settings.max_workers, self.metrics)
        self.evaluations = Evaluations(configuration, self.workers, work, self.timers)
        self.stored, limits = stored, Limits(paused=stored.paused)
        self.capacity = Capacity(configuration, limits, work, self.timers, stored.edits)
        self.reporter = Reporter(configuration, stored.history, self.metrics)
        self.pairs = Pairs(settings.name, originals, copies, stored)
        self.hook_inputs = stored.hook_inputs
        marker = partial(Marker, self.pairs, self.states, work, self.evaluations)
        self.queues = Queues(
            settings,
            self.pairs,
            (self.states, stored.edits.jobs),
            marker,
            self.workers,
            self.metrics,
            read_only=read_only,
        )

    async def start(
        self, tasks: asyncio.TaskGroup, adopt: Callable[[Link], None], look: Callable[[JobId], None]
    ) -> None:
        """Every existing pair is given to `adopt` before `look` gets any job."""
        await self.queues.load()
        await self.pairs.link_all()
        async for link in paced(self.pairs.links()):
            adopt(link)
        async for job in paced(list(self.stored.edits.jobs)):
            self.capacity.count_edited(self.pairs.pair(job))
        for job in self.hook_inputs.owed:
            self.work.mark(job)
        self.look_at_all()
        tasks.create_task(self.work.run(self.capacity.next_job, look))
        tasks.create_task(self.queues.follow(lambda: self.configuration.settings))
        tasks.create_task(every(self._period, partial(self.timers.check, self.evaluations.run)))
        tasks.create_task(self._follow_destination())

    def look_at_all(self) -> None:
        self.capacity.reconsider()
        self.work.sweep()

    def _period(self) -> float:
        settings = self.configuration.settings
        return min(settings.polling_period, settings.policy_interval or math.inf)

    async def _follow_destination(self) -> None:
        """While a second schedd is down no job is claimed for it, so each stays its schedd's."""
        link, limits = self.queues.destination.link, self.capacity.limits
        while self.queues.destination is not self.queues.source:
            await link.is_down.wait()
            limits.destination_is_down = True
            await link.reconnected()
            limits.destination_is_down = False
            self.capacity.reconsider()
