"""The parts that watch the queues and change nothing in them. A dry run needs no others."""

import asyncio
from collections.abc import Callable

from evrouter.classad.job import JobId
from evrouter.concurrency import paced
from evrouter.engine.capacity import Capacity
from evrouter.engine.evaluations import Evaluations
from evrouter.engine.pairs import Pairs
from evrouter.engine.queues import Queues
from evrouter.engine.reporter import Reporter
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
        self.configuration, self.metrics, self.work = configuration, Metrics(), WorkQueue()
        self.states: dict[JobId, State] = {}  # of the jobs that the router is busy with
        self.workers = Workers(spawner, settings.max_workers, self.metrics)
        self.evaluations = Evaluations(configuration, self.workers, self.work)
        self.capacity = Capacity(configuration, Limits(paused=stored.paused), self.work)
        self.reporter = Reporter(configuration, stored.history, self.metrics)
        originals = JobStore()
        copies = originals if settings.destination is settings.source else JobStore()
        self.pairs = Pairs(settings.name, originals, copies, stored.links)
        self.queues = Queues(
            settings,
            self.pairs,
            self.states,
            self.work,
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
        self.look_at_all()
        tasks.create_task(self.work.run(self.capacity.next_job, look))
        tasks.create_task(self.queues.follow(self.configuration.settings))

    def look_at_all(self) -> None:
        self.capacity.reconsider()
        self.work.sweep(self.pairs.originals.jobs())
