"""The processes of long-lived hooks: started on demand, each for one account, ended when idle."""

import asyncio
import contextlib
import os
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from evrouter.concurrency import in_own_thread
from evrouter.config.hooks import Hook
from evrouter.hooks.process import HookProcess
from evrouter.workers.accounts import Account
from evrouter.workers.program import Fault, ProgramEnd
from evrouter.workers.spawner import Spawner

_IDLE_SECONDS = 60
# A request waits this long for a busy process before another is started.
_PATIENCE = 0.05
_LONGEST_START = 1  # after which one that is starting keeps no other from it
_BETWEEN_STATS = 1


@dataclass(eq=False)
class _Pool:
    """The processes of one version of one hook, for one account."""

    processes: set[HookProcess] = field(default_factory=set)
    idle: list[HookProcess] = field(default_factory=list)
    waiting: deque[asyncio.Future[None]] = field(default_factory=deque)
    is_outdated: bool = False
    last_start: float = 0
    last_answer: float = 0

    @property
    def may_grow(self) -> bool:
        """Starting is costly, and is of no use when it is the router that cannot keep up.

        So while answers keep coming, each further process is longer in coming than the last.
        """
        now = time.monotonic()
        since_start = now - self.last_start
        if now - self.last_answer < _PATIENCE and since_start < 2 * _PATIENCE * len(self.processes):
            return False
        return since_start > _LONGEST_START or not any(p.is_starting for p in self.processes)


class PersistentHooks:
    def __init__(self, spawner: Spawner, *, vet: bool) -> None:
        self._spawner, self._vet = spawner, vet
        self._pools: dict[tuple[Hook, Account], tuple[object, _Pool]] = {}  # each with its version
        self._versions: dict[str, tuple[float, asyncio.Future[object]]] = {}  # by path
        self._by_keyword: defaultdict[str, dict[HookProcess, _Pool]] = defaultdict(dict)

    def end_all(self) -> None:
        """Each ends as soon as it is idle."""
        for hook, account in list(self._pools):
            self._outdate(hook, account)

    async def ask(
        self,
        hook: Hook,
        account: Account,
        environment: dict[str, str],
        request: Mapping[str, object],
    ) -> ProgramEnd:
        """The caller must hold one of the keyword's slots."""
        process, is_sound = None, False
        try:
            async with asyncio.timeout(hook.timeout):
                pool = await self._pool_for(hook, account)
            process = await self._idle_one(hook, pool) or self._start(
                hook, account, environment, pool
            )
            async with asyncio.timeout(hook.timeout):
                end = await process.ask(request)
            is_sound = end.exit_code is not None
            return end
        except TimeoutError:
            stderr = process.take_stderr() if process else ""
            return ProgramEnd(Fault.TIMEOUT, f"timed out after {hook.timeout:g} s", stderr=stderr)
        except OSError as error:
            return ProgramEnd(Fault.SPAWN, f"could not be started: {error.strerror}")
        finally:
            if process:
                self._put_back(hook, pool, process, is_sound=is_sound)

    async def _pool_for(self, hook: Hook, account: Account) -> _Pool:
        expires, stat = self._versions.get(hook.path, (0.0, None))
        if stat is None or (stat.done() and time.monotonic() > expires):
            stat = in_own_thread(partial(_version_of, hook.path))
            self._versions[hook.path] = (time.monotonic() + _BETWEEN_STATS, stat)
        version = stat.result() if stat.done() else await asyncio.shield(stat)
        if (known := self._pools.get((hook, account))) and known[0] != version:
            self._outdate(hook, account)
        if (hook, account) not in self._pools:
            self._pools[hook, account] = (version, _Pool())
        return self._pools[hook, account][1]

    async def _idle_one(self, hook: Hook, pool: _Pool) -> HookProcess | None:
        """None if another is to be started."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            while pool.idle:
                process = pool.idle.pop()
                if process.expiry:
                    process.expiry.cancel()
                if process.is_sound:
                    return process
                self._end(hook, process)
            if not pool.processes or (time.monotonic() >= deadline and pool.may_grow):
                return None
            pool.waiting.append(freed := asyncio.get_running_loop().create_future())
            timer = asyncio.get_running_loop().call_later(_PATIENCE, _resolve, freed)
            try:
                await freed
            finally:
                timer.cancel()

    def _start(
        self, hook: Hook, account: Account, environment: dict[str, str], pool: _Pool
    ) -> HookProcess:
        of_keyword = self._by_keyword[hook.keyword]
        idle = [each for each, its_pool in of_keyword.items() if each in its_pool.idle]
        for process in idle[: max(len(of_keyword) + 1 - hook.concurrency, 0)]:
            self._end(hook, process)
        process = HookProcess(self._spawner, hook, account, environment, self._vet)
        of_keyword[process] = pool
        pool.processes.add(process)
        pool.last_start = time.monotonic()
        return process

    def _put_back(self, hook: Hook, pool: _Pool, process: HookProcess, *, is_sound: bool) -> None:
        if is_sound and not pool.is_outdated:
            pool.idle.append(process)
            pool.last_answer = time.monotonic()
            process.expiry = asyncio.get_running_loop().call_later(
                _IDLE_SECONDS, self._end, hook, process
            )
        else:
            self._end(hook, process)
        while pool.waiting and not _resolve(pool.waiting.popleft()):
            pass

    def _outdate(self, hook: Hook, account: Account) -> None:
        _, pool = self._pools.pop((hook, account))
        pool.is_outdated = True
        for process in list(pool.idle):
            self._end(hook, process)

    def _end(self, hook: Hook, process: HookProcess) -> None:
        if pool := self._by_keyword[hook.keyword].pop(process, None):
            pool.processes.remove(process)
            with contextlib.suppress(ValueError):
                pool.idle.remove(process)
            process.close()


def _resolve(future: asyncio.Future[None]) -> bool:
    if is_waiting := not future.done():
        future.set_result(None)
    return is_waiting


def _version_of(path: str) -> object:
    """It changes with the file's content, and with its rights."""
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino, status.st_ctime_ns
    return None
