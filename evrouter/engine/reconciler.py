"""Look at a job: `decide` names its next step, that is performed, and `apply` takes the result."""

import asyncio
import logging
import time
from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from evrouter.classad.job import JobId, Status, owner_of, status_of
from evrouter.engine.mailer import Mailer
from evrouter.engine.parts import Parts
from evrouter.engine.performer import Performer
from evrouter.engine.retries import Retries, Retry
from evrouter.engine.update_hooks import UpdateHooks
from evrouter.errors import EvrouterError
from evrouter.lifecycle import steps
from evrouter.lifecycle.apply import apply
from evrouter.lifecycle.decide import decide
from evrouter.lifecycle.pair import Job, Pair, pair_status
from evrouter.lifecycle.states import (
    DONE,
    UNROUTED,
    UNUSED,
    Adopted,
    Editing,
    Ended,
    Routing,
    State,
    Unrouted,
)
from evrouter.routes.plan import NO_MATCH
from evrouter.schedd.link import UnreachableError
from evrouter.state.stored import Link

log = logging.getLogger(__name__)

# Hooks can run for half an hour, and a user who removes or holds the job need not wait for them.
_INTERRUPTED_BY: dict[type, tuple[int | None, ...]] = {
    steps.Translate: (None, Status.REMOVED, Status.HELD),
    steps.Finalize: (None, Status.REMOVED),
}


class JobSnapshot(NamedTuple):
    pair: Pair
    state: State
    under_way: steps.Action | None
    retry: Retry | None


class Reconciler:
    def __init__(
        self, parts: Parts, performer: Performer, updates: UpdateHooks, mailer: Mailer
    ) -> None:
        self._parts, self._performer, self._updates, self._mailer = (
            parts,
            performer,
            updates,
            mailer,
        )
        self._pairs, self._work, self._capacity = parts.pairs, parts.work, parts.capacity
        self._states = parts.states
        self._under_way: dict[JobId, tuple[steps.Action, asyncio.Task[None]]] = {}
        self._retries = Retries()
        self._results = {n: parts.metrics.steps.labels(n) for n in ("ok", "error", "waited")}

    def adopt(self, link: Link) -> None:
        """Count a pair that an earlier process made against its route."""
        self._states[link.original] = Unrouted(route=link.route)
        self.look(link.original)

    def look(self, job_id: JobId) -> None:
        """One job's fault, even one that is a bug of ours, stops no other job."""
        try:
            if job_id in self._under_way:
                self._interrupt_if_wanted(job_id)
            elif self._is_followed(job_id) or not self._pairs.is_copy(job_id):
                self._advance(self._pairs.pair(job_id))
        except Exception:
            log.exception("job=%s could not be looked at", job_id)
            self._parts.timers.wake_in(job_id, 60)

    def snapshot(self, job_id: JobId) -> JobSnapshot:
        step, _ = self._under_way.get(job_id, (None, None))
        retry = self._retries.repeating.get(job_id)
        return JobSnapshot(
            self._pairs.pair(job_id), self._states.get(job_id, UNROUTED), step, retry
        )

    def progress(self, stuck_after: float) -> tuple[int, list[JobId]]:
        """How many steps are under way, and the jobs that are stuck."""
        return len(self._under_way), self._retries.stuck(stuck_after)

    async def stop(self) -> None:
        tasks = [task for _, task in self._under_way.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _is_followed(self, job_id: JobId) -> bool:
        return job_id in self._states or job_id in self._parts.hook_inputs.owed

    def _advance(self, pair: Pair) -> None:
        """Take the steps that need no I/O, and start the first that does."""
        self._parts.metrics.looks.inc()
        evaluations = self._parts.evaluations
        context = evaluations.context()
        found = self._capacity.known_match(pair, context.now)
        while True:
            job = Job(pair, self._states.get(pair.id, UNROUTED), context)
            is_editing = isinstance(job.state, Editing)
            self._capacity.count_edited(pair, job.state.route if is_editing else None)
            step: steps.Step | None = steps.Choose(found) if found else None
            step = step or evaluations.for_look(pair, partial(decide, pair, job.state), context)
            found = None
            match step:
                case steps.Choose() if route := self._capacity.choose(pair, step.match, context):
                    self._apply(job, step, steps.RouteChosen(route.name, time.monotonic()))
                case steps.Choose():
                    self._retries.forget(pair.id)
                    return
                case steps.Adopt() | steps.End() | steps.Reopen():
                    self._apply(job, step, None)
                case steps.Forget():
                    self._apply(job, step, None)
                    self._forget(pair.id)
                    return
                case _:
                    break
        self._pairs.put_on_route(pair.id, job.state.route)
        if job.state.route:
            self._capacity.count(pair, job.state.route, pair_status(pair, job.state))
        if isinstance(step, steps.Rest):
            self._rest(job, step)
        elif step:
            self._start(job, step)

    def _apply(self, job: Job, step: steps.Step, result: steps.Result) -> None:
        job_id, state = job.pair.id, apply(job.state, step, result)
        if state is job.state:
            return
        self._states[job_id] = state
        if type(state) is type(job.state):
            return
        self._parts.reporter.changed(job, state, self._pairs.copy_of(job_id))
        if isinstance(job.state, Routing) and not isinstance(state, Routing):
            # A job that has changed may have done so by an edit whose answer was lost.
            unused = isinstance(state, Ended) and state.ending.outcome in UNUSED
            self._capacity.settle(job_id, job.state.route, was_used=not unused)
        if isinstance(state, Adopted):
            self._capacity.choose(job.pair, NO_MATCH, job.context)
        if isinstance(state, Ended) and not isinstance(job.state, Ended):
            self._updates.stop(job_id)
            self._capacity.ended(state.route, state.ending.outcome)
            if state.ending.outcome in DONE:
                self._mailer.job_completed(job_id, job.pair.either)

    def _forget(self, job_id: JobId) -> None:
        del self._states[job_id]
        self._pairs.unlink(job_id)
        self._capacity.release(job_id)
        self._retries.forget(job_id)
        # Through the queue, so that jobs which have waited for room get it first.
        self._work.mark(job_id)

    def _rest(self, job: Job, step: steps.Rest) -> None:
        self._retries.forget(job.pair.id)
        self._parts.timers.wake(job.pair.id, step.until)
        self._apply(job, step, None)
        self._updates.keep_running(job.pair.id, job.state.route, step.update_hook)

    def _start(self, job: Job, step: steps.Action) -> None:
        job_id, hook = job.pair.id, getattr(step, "hook", None)
        name = step.purpose if isinstance(step, steps.Write) else type(step).__name__
        kind = (owner_of(job.pair.either), name, hook and hook.keyword)
        if not self._work.limit.has_room(kind, job_id):
            return
        if delay := self._retries.delay(job_id, step):
            self._parts.timers.wake_in(job_id, delay)
            return
        if isinstance(step, steps.Finalize):
            self._updates.stop(job_id)
        task = asyncio.create_task(self._perform(job, step))
        self._under_way[job_id] = (step, task)
        self._work.limit.acquire(kind)
        task.add_done_callback(lambda _: self._step_is_over(job_id, kind))

    def _step_is_over(self, job_id: JobId, kind: Hashable) -> None:
        self._work.limit.release(kind)
        del self._under_way[job_id]
        self._work.mark(job_id)

    async def _perform(self, job: Job, step: steps.Action) -> None:
        try:
            result = await self._performer.perform(step, job)
        except UnreachableError as error:
            self._results["waited"].inc()
            # The step stays under way until we can see how far it came.
            await self._recovered(step, in_doubt=error.may_have_effect)
            self._retries.forget(job.pair.id)
        except Exception as error:
            self._results["error"].inc()
            if self._retries.is_news(job.pair.id, step, str(error)):
                what = f"{type(step).__name__.lower()} step failed"
                self._parts.reporter.warn(job, what, str(error))
                if not isinstance(error, EvrouterError):
                    log.exception("job=%s met a fault in evrouter", job.pair.id)
            await self._recovered(step)
        else:
            self._results["ok"].inc()
            self._apply(job, step, result)

    async def _recovered(self, step: steps.Action, *, in_doubt: bool = True) -> None:
        """A second schedd that is down holds up only the steps that need it."""
        of_original = isinstance(step, steps.Write) and not step.of_copy
        source_only = of_original or isinstance(step, steps.Log | steps.EditInPlace)
        await self._parts.queues.recovered(source_only=source_only, in_doubt=in_doubt)

    def _interrupt_if_wanted(self, job_id: JobId) -> None:
        step, task = self._under_way[job_id]
        if statuses := _INTERRUPTED_BY.get(type(step)):
            original = self._pairs.originals.get(job_id)
            if (original and status_of(original)) in statuses:
                task.cancel()
