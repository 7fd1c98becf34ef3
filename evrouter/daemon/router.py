"""The parts of a running router, wired together."""

import asyncio
import logging
from collections.abc import Callable

from evrouter.ads.job import JobId
from evrouter.daemon.actions.credentials import Credentials
from evrouter.daemon.actions.mailer import Mailer
from evrouter.daemon.actions.owners import Owners
from evrouter.daemon.actions.performer import Performer
from evrouter.daemon.actions.reporter import Reporter
from evrouter.daemon.actions.routing_steps import RoutingSteps
from evrouter.daemon.actions.strays import Strays
from evrouter.daemon.actions.update_hooks import UpdateHooks
from evrouter.daemon.collector_ad import CollectorAd
from evrouter.daemon.configuration import Configuration
from evrouter.daemon.reconcile.dispatch import Dispatch
from evrouter.daemon.reconcile.reconciler import Reconciler
from evrouter.daemon.tracking.copies import Copies
from evrouter.daemon.tracking.places import Places
from evrouter.daemon.tracking.queues import Queues
from evrouter.daemon.tracking.work_queue import WorkQueue
from evrouter.hooks.runner import HookRunner
from evrouter.processes.accounts import own_account
from evrouter.processes.spawner import Spawner
from evrouter.schedd.workers import Workers
from evrouter.telemetry.decisions import Decisions
from evrouter.telemetry.metrics import Metrics
from evrouter.view.event_feed import EventFeed
from evrouter.view.queue_view import QueueView

log = logging.getLogger(__name__)


class Observer:
    """The parts that only read, which is all that a dry run has."""

    def __init__(self, configuration: Configuration, spawner: Spawner, *, read_only: bool) -> None:
        settings = configuration.settings
        self.configuration, self.spawner = configuration, spawner
        self.metrics, self.decisions, self.work = Metrics(), Decisions(), WorkQueue()
        self.workers = Workers(spawner, own_account(), settings.max_workers, self.metrics)
        self.queues = Queues(settings, self.workers, self.metrics, read_only=read_only)
        self.copies = Copies(settings.name, self.queues)
        self.places = Places(configuration, self.work)
        self.dispatch = Dispatch(self.queues, self.copies, self.work, self.places)
        self.event_feeds = {
            view: EventFeed(
                path,
                view,
                self.copies.original_of if view is self.queues.destination else {},
                self.metrics,
            )
            for view in self.queues.views
            if (path := view.link.settings.event_log)
        }

    async def follow_queues(
        self,
        tasks: asyncio.TaskGroup,
        adopt: Callable[[JobId, str], None],
        look: Callable[[JobId], None],
    ) -> None:
        """Returns once every existing pair has been given to `adopt`, with its route."""
        settings = self.configuration.settings
        if settings.source.event_log is None:
            log.warning("EVENT_LOG is not set, so jobs' starts and ends are seen up to 5 s late")
        await self.queues.load()
        await self.dispatch.start(adopt)
        tasks.create_task(self.dispatch.run(look))
        for view in self.queues.views:
            tasks.create_task(view.follow_log())
            tasks.create_task(view.safety_net(settings.resync_interval, settings.polling_period))
        for feed in self.event_feeds.values():
            tasks.create_task(feed.run())

    def problems(self) -> list[str]:
        """What keeps the router from working as it should, in words."""
        views = self.queues.views
        links = [f"{view.label}: {view.link.problem}" for view in views if view.link.problem]
        followers: list[QueueView | EventFeed] = [*views, *self.event_feeds.values()]
        return links + [each.problem for each in followers if each.problem]


class Router(Observer):
    def __init__(self, configuration: Configuration, spawner: Spawner) -> None:
        super().__init__(configuration, spawner, read_only=False)
        queues, copies, metrics = self.queues, self.copies, self.metrics
        reporter = Reporter(configuration, self.decisions, metrics)
        hooks = HookRunner(spawner, metrics)
        owners = Owners(configuration, queues, self.workers, hooks, self.decisions)
        self.credentials = Credentials(configuration, owners.accounts, spawner, self.workers)
        routing = RoutingSteps(configuration, queues, copies, owners, self.credentials, reporter)
        self.reconciler = Reconciler(
            configuration,
            queues,
            copies,
            self.work,
            self.places,
            Performer(configuration, queues, owners, routing, reporter),
            UpdateHooks(configuration, queues, copies, owners, reporter),
            reporter,
            Mailer(configuration, spawner).job_completed,
            metrics,
        )
        self.strays = Strays(queues.destination)
        self.collector_ad = CollectorAd(configuration, self.workers)
        copies.on_stray = self.strays.see_off
        queues.source.pin(self.reconciler.memories)
        metrics.queue_depth.set_function(lambda: len(self.work))
        metrics.steps_running.set_function(lambda: len(self.reconciler.busy))
        metrics.stuck.set_function(lambda: len(self.stuck_jobs()))

    def stuck_jobs(self) -> list[JobId]:
        after = self.configuration.settings.stuck_after
        return self.reconciler.retries.stuck(after) + self.strays.stuck(after)

    def end_throttle_interval(self) -> None:
        seconds = self.configuration.settings.throttle_interval
        for route in self.configuration.table.routes:
            usage = self.places.limits.usage(route.name)
            usage.throttle.end_interval(seconds, route.failure_rate_threshold, usage.jobs)
        self.places.reconsider()
