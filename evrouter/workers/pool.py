"""The pool of worker processes. The bindings hold the GIL, so the loop never calls them itself."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from enum import StrEnum
from typing import TypeVar

import msgspec

from evrouter.errors import CallError
from evrouter.telemetry.metrics import Metrics
from evrouter.workers.accounts import Account, own_account
from evrouter.workers.spawner import Spawner
from evrouter.workers.worker import ERRORS, Reply, Worker

Result = TypeVar("Result")

_IDLE_SECONDS = 60
# A worker that waits this long for its owner's file system no longer counts against the limit.
_HANGS_AFTER = 0.1
# A worker keeps the memory that such a reply took, so it is not used again.
_LARGE_REPLY = 1 << 20


class Call(StrEnum):
    """The values are the `call` label of metrics."""

    LOCATE = "locate"
    QUERY = "query"
    USERS = "users"
    EDIT = "edit"
    SUBMIT = "submit"
    SPOOL = "spool"
    RETRIEVE = "retrieve"
    APPEND_TO_LOGS = "appendtologs"
    READ_SECRET = "readsecret"
    WRITE_SECRET = "writesecret"
    ADVERTISE = "advertise"
    EVALUATE = "evaluate"


# These need the daemon's credentials, and take the owner's file rights themselves.
_TRANSFERS = (Call.SPOOL, Call.RETRIEVE)


class Workers:
    """One worker for each account and queue, so that slow work in one queue delays no other."""

    def __init__(self, spawner: Spawner, limit: int, metrics: Metrics) -> None:
        self.daemon_account = own_account()
        self._spawner, self._limit, self._metrics = spawner, limit, metrics
        self._queues: defaultdict[tuple[int, str], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._idle: dict[tuple[int, str], Worker] = {}  # the longest idle comes first
        self._owner_slots = asyncio.Semaphore(limit)
        self._transfer_slots = asyncio.Semaphore(max(1, limit // 2))
        self._owner_workers = 0

    async def call(
        self,
        call: Call,
        function: Callable[[], Result],
        result_type: type[Result],
        queue: str,
        owner: Account | None = None,
        timeout: float = 120,
    ) -> Result:
        """Run the function for a job's owner, or else as the daemon. Raises CallError."""
        key = (owner.uid if owner else -1, queue)
        account = owner if owner and call not in _TRANSFERS else self.daemon_account
        async with self._queues[key], self._slot(call, owner):
            started = time.monotonic()
            try:
                reply = await self._ask(key, account, function, timeout)
                if reply.error is not None:
                    raise ERRORS[reply.kind % len(ERRORS)](reply.error)
                return msgspec.msgpack.decode(reply.result, type=result_type)
            except (CallError, OSError, msgspec.DecodeError) as error:
                self._metrics.schedd_errors.labels(call.value).inc()
                if isinstance(error, CallError):
                    raise
                raise CallError(f"the worker failed: {str(error) or 'no answer in time'}") from None
            finally:
                self._metrics.schedd_duration.labels(call.value).observe(time.monotonic() - started)

    @contextlib.asynccontextmanager
    async def _slot(self, call: Call, owner: Account | None) -> AsyncIterator[None]:
        if call in _TRANSFERS or owner is None:
            async with self._transfer_slots if owner else contextlib.nullcontext():
                yield
            return
        with contextlib.ExitStack() as slot:
            await self._owner_slots.acquire()
            slot.callback(self._owner_slots.release)
            slot.callback(asyncio.get_running_loop().call_later(_HANGS_AFTER, slot.close).cancel)
            yield

    def retire(self, queue: str) -> None:
        """End one of the daemon's workers, if it is idle."""
        if (-1, queue) in self._idle:
            self._expire((-1, queue))

    async def _ask(
        self, key: tuple[int, str], account: Account, function: Callable[[], object], timeout: float
    ) -> Reply:
        worker = self._take(key, account)
        try:
            async with asyncio.timeout(timeout):
                reply = await worker.ask(function)
        except asyncio.CancelledError:
            self._end(worker)
            raise
        except Exception:
            # Callers go on to look for what the call did, so it must be over by then.
            await asyncio.wait([self._end(worker)], timeout=10)
            raise
        if len(reply.result) > _LARGE_REPLY:
            self._end(worker)
            return reply
        self._idle[key] = worker
        worker.expiry = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._expire, key)
        return reply

    def _take(self, key: tuple[int, str], account: Account) -> Worker:
        if key in self._idle:
            if self._idle[key].alive:
                return self._wake(key)
            self._expire(key)
        is_owners = key[0] >= 0
        if is_owners and self._owner_workers >= self._limit:
            for other in [other for other, idle in self._idle.items() if idle.is_owners][:1]:
                self._expire(other)
        worker = Worker(self._spawner, account, is_owners)
        self._owner_workers += is_owners
        return worker

    def _wake(self, key: tuple[int, str]) -> Worker:
        worker = self._idle.pop(key)
        if worker.expiry:
            worker.expiry.cancel()
        return worker

    def _expire(self, key: tuple[int, str]) -> None:
        self._end(self._wake(key))

    def _end(self, worker: Worker) -> asyncio.Future[object]:
        self._owner_workers -= worker.is_owners
        return worker.kill()
