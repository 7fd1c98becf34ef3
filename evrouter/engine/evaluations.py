"""Run pure tasks that evaluate jobs' expressions: here if that is surely quick, else in a worker.

An owner whose task has overrun is served by a second worker for a while, with a guard on each
expression and a CPU budget. Their jobs then delay nobody else's.
"""

import asyncio
import logging
import pickle
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar, cast

from evrouter.classad.ad import one_line
from evrouter.classad.evaluator import Evaluator, NotQuickError
from evrouter.classad.job import JobId, owner_of
from evrouter.classad.value import WHY_TOO_COSTLY
from evrouter.concurrency import Batcher, Tasks, paced
from evrouter.engine.timers import Timers
from evrouter.engine.work_queue import WorkQueue
from evrouter.errors import CallError, EvrouterError
from evrouter.lifecycle.pair import Pair
from evrouter.lifecycle.reads import is_read
from evrouter.routes.configuration import Configuration, Context
from evrouter.workers.evaluation import Task, run_tasks
from evrouter.workers.pool import Call, Workers

Result = TypeVar("Result")

log = logging.getLogger(__name__)

_BATCH = 100
_GUARDED_FOR = 60
_REST = 3  # after a guarded task, as a multiple of its duration
_QUICK_TIMEOUT, _GUARDED_TIMEOUT = 5, 120


class Evaluations:
    def __init__(
        self, configuration: Configuration, workers: Workers, work: WorkQueue, timers: Timers
    ) -> None:
        self._timers = timers
        self._configuration, self._workers, self._work = configuration, workers, work
        self._evaluator, self._generation = Evaluator(None), 0
        # A long route takes milliseconds, and hundreds of jobs can ask in one turn of the loop.
        self._here: Batcher[Task, Any] = Batcher(self._run_here, _BATCH)
        self._by_owner: dict[str, Batcher[Task, Any]] = {}
        self._guarded_until: dict[str, float] = {}
        self._guarded_turn = asyncio.Lock()
        self._looks = Tasks()
        self._answers: dict[JobId, tuple[object, Any]] = {}  # each with its question

    def reconfigure(self) -> None:
        """Results may rest on user maps, so they are forgotten, and new workers are used."""
        self._evaluator = Evaluator(None)
        self._generation += 1

    def reads(self, names: Iterable[str], *, of_pair: bool) -> bool:
        """Whether a change to these attributes, in lower case, can change what is to be done."""
        settings = self._configuration.settings
        return any(is_read(name, settings, self._evaluator, of_pair=of_pair) for name in names)

    def context(self) -> Context:
        """Its evaluator raises NotQuickError rather than keep the loop waiting."""
        current = self._configuration
        return Context(current.settings, current.table, self._evaluator, time.time())

    def for_look(self, pair: Pair, task: "partial[Result]", context: Context) -> Result | None:
        """None if a worker must do it. The job is then looked at again when there is an answer."""
        known = self._answers.pop(pair.id, None)
        if known and known[0] == (task.args, self._generation):
            return cast(Result, known[1])
        try:
            return task(context)
        except NotQuickError:
            kind = (owner_of(pair.either), Call.EVALUATE)
        if pair.id not in self._looks and self._work.limit.has_room(kind, pair.id):
            self._work.limit.acquire(kind)
            self._looks.start(self._answer(pair.id, task, kind), pair.id)
        return None

    async def run(self, owner: str, task: Callable[[Context], Result]) -> Result:
        """The task must be fit for pickling. Raises CallError if even a guarded worker fails."""
        try:
            return cast(Result, await self._here(task, owner))
        except NotQuickError:
            return await self.in_worker(owner, task)

    async def in_worker(self, owner: str, task: Callable[[Context], Result]) -> Result:
        if owner not in self._by_owner:
            self._by_owner[owner] = Batcher(partial(self._run_for, owner), _BATCH)
        return cast(Result, await self._by_owner[owner](task))

    async def _answer(self, job: JobId, task: "partial[Any]", kind: tuple[str, Call]) -> None:
        question = (task.args, self._generation)
        try:
            self._answers[job] = (question, await self.in_worker(kind[0], task))
            self._work.mark(job)
        except EvrouterError as error:
            log.warning("job=%s could not be looked at: %s", job, error)
            self._timers.wake_in(job, _GUARDED_FOR)
        finally:
            self._looks.forget(job)
            self._work.limit.release(kind)
            self._work.wake()

    async def _run_here(self, tasks: list[Task]) -> list[Any]:
        results = []
        async for task in paced(tasks):
            try:
                results.append(task(self.context()))
            except Exception as error:
                results.append(error.with_traceback(None))
        return results

    async def _run_for(self, owner: str, tasks: list[Task]) -> list[Any]:
        results: list[Any] = []
        while rest := tasks[len(results) :]:
            if time.monotonic() < self._guarded_until.get(owner, 0):
                results += await self._run_guarded(rest[0])
                continue
            try:
                results += await self._call(rest, guarded=False)
            except CallError:
                self._guarded_until[owner] = time.monotonic() + _GUARDED_FOR
                log.warning("the jobs of %s get a CPU budget: one has a costly ad", one_line(owner))
        return results

    async def _run_guarded(self, task: Task) -> list[Any]:
        await self._guarded_turn.acquire()
        started = time.monotonic()
        try:
            return await self._call([task], guarded=True)
        except CallError as error:
            return [CallError(f"its ad cannot be worked on: {WHY_TOO_COSTLY} ({error})")]
        finally:
            rest = _REST * (time.monotonic() - started)
            asyncio.get_running_loop().call_later(rest, self._guarded_turn.release)

    async def _call(self, tasks: list[Task], *, guarded: bool) -> list[Any]:
        settings, table, evaluator, _ = self.context()
        queue = f"{'guarded' if guarded else 'quick'} evaluations {self._generation}"
        timeout, configuration = _GUARDED_TIMEOUT if guarded else _QUICK_TIMEOUT, None
        while True:
            work = partial(run_tasks, tasks, guarded, configuration)
            if reply := await self._workers.call(Call.EVALUATE, work, bytes, queue, None, timeout):
                results, learnt, names = pickle.loads(reply)
                evaluator.note_read(names)
                evaluator.values.learn(learnt)
                return cast(list[Any], results)
            configuration = pickle.dumps((settings, table))
