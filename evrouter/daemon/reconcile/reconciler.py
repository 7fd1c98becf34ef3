"""Look at each marked job, ask the lifecycle for its next step, and have that carried out."""

import asyncio
import logging
import time
from collections.abc import Callable, Hashable
from dataclasses import replace

from evrouter.ads.ad import Ad
from evrouter.ads.expression import owners_wait
from evrouter.ads.job import JobId, Status
from evrouter.daemon.actions.performer import Performer
from evrouter.daemon.actions.reporter import Reporter
from evrouter.daemon.actions.update_hooks import UpdateHooks
from evrouter.daemon.configuration import Configuration
from evrouter.daemon.reconcile.retries import Retries
from evrouter.daemon.tracking.copies import Copies
from evrouter.daemon.tracking.places import Places
from evrouter.daemon.tracking.queues import Queues
from evrouter.daemon.tracking.work_queue import WorkQueue
from evrouter.errors import EvrouterError
from evrouter.pairs import steps
from evrouter.pairs.endings import DONE, ROUTE_FAILURES, SUCCESSES, Ending, Outcome
from evrouter.pairs.inherited_policy import inherited_from
from evrouter.pairs.lifecycle import decide
from evrouter.pairs.memory import Memory, Stage
from evrouter.pairs.pair import owner_of, status_of
from evrouter.pairs.situation import Situation
from evrouter.pairs.states import state_of
from evrouter.routes.route import holds
from evrouter.schedd.link import UnreachableError
from evrouter.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

_RUN_HOOKS = (steps.Translate, steps.Finalize, steps.Cleanup)
# Hooks can run for half an hour, and a user who removes or holds the job need not wait for them.
_INTERRUPTED_BY: dict[type, tuple[int | None, ...]] = {
    steps.Translate: (None, Status.REMOVED, Status.HELD),
    steps.Finalize: (None, Status.REMOVED),
}


class Reconciler:
    def __init__(
        self,
        configuration: Configuration,
        queues: Queues,
        copies: Copies,
        work: WorkQueue,
        places: Places,
        performer: Performer,
        updates: UpdateHooks,
        reporter: Reporter,
        on_done: Callable[[JobId, Ad], None],
        metrics: Metrics,
    ) -> None:
        self._configuration, self._queues, self._copies = configuration, queues, copies
        self._work, self._places, self._performer = work, places, performer
        self._updates, self._reporter, self._on_done = updates, reporter, on_done
        self.memories: dict[JobId, Memory] = {}
        self.busy: dict[JobId, tuple[steps.Action, asyncio.Task[None]]] = {}
        self.retries = Retries()
        self._results = {name: metrics.steps.labels(name) for name in ("ok", "error", "waited")}

    def adopt(self, job: JobId, route: str) -> None:
        """Give a pair that an earlier process made its place."""
        self.memories[job] = Memory(route=route)
        self.look(job)

    def look(self, job: JobId) -> None:
        """One job's fault, even one that is a bug of ours, stops no other job."""
        try:
            if job in self.busy:
                self._interrupt_if_wanted(job)
            else:
                self._advance(job)
        except Exception:
            log.exception("job=%s could not be looked at", job)
            self._work.mark_in(60, job)

    async def stop(self) -> None:
        tasks = [task for _, task in self.busy.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _advance(self, job: JobId) -> None:
        memory = self.memories.get(job) or Memory()
        now = Situation(self._copies.pair(job), memory, self._configuration.settings, time.time())
        if wait := owners_wait(now.pair.original or now.pair.copy):
            if job in self.memories:
                self._hold_place(now)
            return self._work.mark_in(wait, job)
        while True:
            match step := decide(now):
                case steps.Choose():
                    self.retries.forget(job)
                    if not self._choose(now):
                        return None
                case steps.Adopt():
                    self._take_on(now)
                case steps.Conclude(ending):
                    self._conclude(now, ending)
                case steps.Reopen():
                    memory.ending = None
                case steps.Forget():
                    return self._forget(now)
                case steps.Rest(until):
                    self._hold_place(now)
                    return self._rest(now, until)
                case _:
                    self._hold_place(now)
                    return self._start(step, now)

    def _choose(self, now: Situation) -> bool:
        job, original, memory = now.pair.job, now.pair.original, now.memory
        is_copy = (
            self._queues.source is self._queues.destination and job in self._copies.original_of
        )
        route = self._places.choose(job, None if is_copy else original)
        if route is None or original is None:
            return False
        memory.stage, memory.route, memory.chosen_at = Stage.CHOSEN, route.name, time.monotonic()
        memory.in_place = holds(route.edit_in_place, original)
        self.memories[job] = memory
        return True

    def _take_on(self, now: Situation) -> None:
        """A pair that turns up after the start is a user's own work, and gets no route's place."""
        now.memory.stage = Stage.SUBMITTED
        now.memory.inherited_policy = inherited_from(now.pair.original or Ad())
        self.memories[now.pair.job] = now.memory
        self._places.choose(now.pair.job, None)
        self._reporter.note(now, "adopted", level=logging.DEBUG)

    def _conclude(self, now: Situation, ending: Ending) -> None:
        job, original = now.pair.job, now.pair.original
        route = self._configuration.table.route(now.memory.route)
        if original and ending.outcome in DONE:
            self._on_done(job, original)
            if route and holds(route.job_failure_test, original):
                ending = replace(ending, outcome=Outcome.FAILED, reason="JobFailureTest holds")
        now.memory.ending = ending
        now.memory.translated = now.memory.unedited = None
        self.memories[job] = now.memory
        self._updates.stop(job)
        if route:
            throttle = self._places.limits.usage(route.name).throttle
            throttle.succeeded += ending.outcome in SUCCESSES
            throttle.failed += ending.outcome in ROUTE_FAILURES
        self._reporter.ended(now, ending)

    def _forget(self, now: Situation) -> None:
        job = now.pair.job
        del self.memories[job]
        self._copies.unlink(job)
        self._places.release(job)
        self.retries.forget(job)
        # Through the queue, so that jobs which have waited for the place get it first.
        self._work.mark(job)

    def _hold_place(self, now: Situation) -> None:
        self._copies.put_on_route(now.pair.job, now.memory.route)
        if now.memory.route:
            self._places.hold(now.pair.job, now.memory.route, state_of(now.pair, now.memory))

    def _rest(self, now: Situation, until: float | None) -> None:
        self.retries.forget(now.pair.job)
        if until is not None:
            self._work.mark_in(until - now.now, now.pair.job)
        if not now.memory.ending:
            self._updates.keep_running(now)

    def _start(self, step: steps.Action, now: Situation) -> None:
        job = now.pair.job
        kind: object = step.purpose if isinstance(step, steps.Edit) else type(step)
        keyword = now.hooks.keyword if kind in _RUN_HOOKS else None
        lane = (owner_of(now.pair.original or Ad()), kind, keyword)
        if not self._work.turns.is_free(lane, job):
            return
        if delay := self.retries.delay(job, step):
            self._work.mark_in(delay, job)
            return
        if isinstance(step, steps.Finalize):
            self._updates.stop(job)
        task = asyncio.create_task(self._perform(step, now))
        self.busy[job] = (step, task)
        self._work.turns.take(lane)
        task.add_done_callback(lambda _: self._free(job, lane))

    def _free(self, job: JobId, lane: Hashable) -> None:
        self._work.turns.give_back(lane)
        del self.busy[job]
        self._work.mark(job)

    async def _perform(self, step: steps.Action, now: Situation) -> None:
        job = now.pair.job
        if owners_wait(now.pair.original):
            return  # a step that began in the same turn of the loop was costly
        try:
            ending = await self._performer.perform(step, now)
        except UnreachableError:
            self._results["waited"].inc()
            # The job stays busy until we can see how far the step came.
            await self._queues.recovered()
            self.retries.forget(job)
        except Exception as error:
            self._results["error"].inc()
            if self.retries.is_news(job, step, str(error)):
                what = f"{type(step).__name__.lower()} step failed"
                self._reporter.note(now, what, str(error), logging.WARNING)
                if not isinstance(error, EvrouterError):
                    log.exception("job=%s met a fault in evrouter", job)
            await self._queues.recovered()
        else:
            self._results["ok"].inc()
            if ending:
                self._conclude(now, ending)

    def _interrupt_if_wanted(self, job: JobId) -> None:
        step, task = self.busy[job]
        if statuses := _INTERRUPTED_BY.get(type(step)):
            original = self._queues.source.get(job)
            if (original and status_of(original)) in statuses:
                task.cancel()
