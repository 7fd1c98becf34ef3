"""The worker's side of costly expressions: run pure tasks under limits on time and memory."""

import gc
import marshal
import os
import pickle
import resource
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from evrouter.classad import library
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.value import TOO_COSTLY, Value
from evrouter.config.settings import Settings
from evrouter.errors import EvrouterError
from evrouter.routes.configuration import Context
from evrouter.routes.table import RouteTable

Result = TypeVar("Result")
Task = Callable[[Context], Any]

# All in seconds of CPU. A worker that goes past its limit is ended.
_FOR_A_QUICK_TASK, _FOR_A_GUARDED_TASK = 0.1, 30
_FOR_ONE_AD = 1.0
_FREE = 0.005  # what any ordinary expression needs is not counted
# A call returns after this long with the results so far, so that owners can take turns.
_SLICE = 0.02
_MORE_MEMORY = 512 << 20
_LONGEST_VALUE = 16 << 20
# For a wait that takes no CPU, such as `userHome()` asking a directory service.
_LONGEST_WAIT = 10

_configuration: list[tuple[Settings, RouteTable]] = []


class Guard:
    """Evaluates each expression in a fork, so that it can be stopped. Make one for each ad."""

    def __init__(self) -> None:
        self._left = _FOR_ONE_AD

    def __call__(self, native: str, members: str) -> Value:
        if self._left <= 0:
            return TOO_COSTLY
        read_end, write_end = os.pipe()
        if (pid := os.fork()) == 0:
            try:
                _limit_memory()
                _limit_time(self._left + _FREE)
                signal.alarm(_LONGEST_WAIT)
                with open(write_end, "wb") as pipe:
                    marshal.dump(tuple(_evaluate(native, members)), pipe)
                os._exit(0)
            finally:
                os._exit(1)
        os.close(write_end)
        with open(read_end, "rb") as pipe:
            data = pipe.read()
        _, status, usage = os.wait4(pid, 0)
        self._left -= _FOR_ONE_AD if status else max(usage.ru_utime + usage.ru_stime - _FREE, 0)
        return TOO_COSTLY if status else Value(*marshal.loads(data))


def start_apart(work: Callable[[Callable[[], Evaluator]], Result]) -> Callable[[], Result]:
    """For a command that works on many ads. Call what it returns to wait for the result.

    `work` asks for an evaluator before each ad. It runs in a fork, at full speed. If an ad takes
    too long there, all of it is done again here, with a guard on each expression.
    """
    evaluator, (read_end, write_end) = Evaluator(_evaluate), os.pipe()

    def quick() -> Evaluator:
        _limit_time(_FOR_ONE_AD)
        return evaluator

    if (pid := os.fork()) == 0:
        try:
            _limit_memory()
            with open(write_end, "wb") as pipe:
                result = work(quick)
                _limit_time(0)
                pickle.dump(result, pipe)
            os._exit(0)
        finally:
            os._exit(1)
    os.close(write_end)

    def wait() -> Result:
        with open(read_end, "rb") as pipe:
            data = pipe.read()
        if os.waitpid(pid, 0)[1]:
            return work(lambda: Evaluator(Guard()))
        return cast(Result, pickle.loads(data))

    return wait


def run_tasks(tasks: list[Task], guarded: bool, configuration: bytes | None) -> bytes:
    """The first tasks' results and what was learnt, pickled. Empty asks for the configuration."""
    if configuration:
        _configuration.append(pickle.loads(configuration))
        _limit_memory()
        gc.set_threshold(50_000)
    if not _configuration:
        return b""
    evaluator = Evaluator(Guard() if guarded else _evaluate)
    results, deadline = [], time.monotonic() + _SLICE
    for task in tasks:
        _limit_time(_FOR_A_GUARDED_TASK if guarded else _FOR_A_QUICK_TASK)
        try:
            results.append(task(Context(*_configuration[-1], evaluator, time.time())))
        except EvrouterError as error:
            results.append(error)
        finally:
            _limit_time(0)
        if time.monotonic() > deadline:
            break
    return pickle.dumps((results, evaluator.values.entries(), evaluator.names_read))


def _evaluate(native: str, members: str) -> Value:
    value = library.evaluate(native, members)
    if len(value.text) > _LONGEST_VALUE:
        raise MemoryError
    return value


def _limit_time(seconds: float) -> None:
    signal.setitimer(signal.ITIMER_PROF, seconds)


def _limit_memory() -> None:
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    _, most = resource.getrlimit(resource.RLIMIT_AS)
    if most == resource.RLIM_INFINITY or most > size + _MORE_MEMORY:
        resource.setrlimit(resource.RLIMIT_AS, (size + _MORE_MEMORY, most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
