"""The pool of worker processes. The bindings hold the GIL, so the loop never calls them itself."""

import asyncio
import os
import pickle
import socket
import time
from collections import defaultdict
from typing import TypeVar

import msgspec

from evrouter.processes.accounts import Account
from evrouter.processes.spawner import Spawner
from evrouter.schedd import calls
from evrouter.schedd.calls import CallError, DeniedError
from evrouter.telemetry.metrics import Metrics

Result = TypeVar("Result")

_IDLE_SECONDS = 60
_MAX_REPLY = 1 << 30
# A worker keeps the memory that such a reply took, so it is not used again.
_LARGE_REPLY = 1 << 20
# An owner's worker only ever reports ids and errors.
_MAX_OWNER_REPLY = 16 << 20


class _Worker:
    def __init__(self, spawner: Spawner, account: Account, capped: bool) -> None:
        self._spawner, self.capped = spawner, capped
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        stdio = [theirs.detach(), os.open(os.devnull, os.O_WRONLY), os.dup(2)]
        self._child = spawner.spawn(account, None, {}, stdio)
        self.expiry: asyncio.TimerHandle | None = None

    @property
    def alive(self) -> bool:
        return not self._child.exit.done()

    async def ask(self, call: calls.Call) -> calls.Reply:
        data = pickle.dumps(call, pickle.HIGHEST_PROTOCOL)
        loop = asyncio.get_running_loop()
        await loop.sock_sendall(self._socket, calls.FRAME_HEADER.pack(len(data)) + data)
        [size] = calls.FRAME_HEADER.unpack(await self._receive(calls.FRAME_HEADER.size))
        if size > (_MAX_OWNER_REPLY if self.capped else _MAX_REPLY):
            raise ConnectionError("its reply is too long")
        return msgspec.msgpack.decode(await self._receive(size), type=calls.Reply)

    async def _receive(self, size: int) -> bytearray:
        data = bytearray(size)
        unfilled = memoryview(data)
        while unfilled:
            count = await asyncio.get_running_loop().sock_recv_into(self._socket, unfilled)
            if count == 0:
                raise ConnectionError("it has exited")
            unfilled = unfilled[count:]
        return data

    def kill(self) -> asyncio.Future[object]:
        self._spawner.dismiss(self._child)
        self._socket.close()
        return asyncio.shield(self._child.exit)


class Workers:
    """One worker for each account and lane, so that slow work in one lane delays no other."""

    def __init__(self, spawner: Spawner, daemon: Account, cap: int, metrics: Metrics) -> None:
        self.daemon_account = daemon
        self._spawner, self._cap, self._metrics = spawner, cap, metrics
        self._lanes: defaultdict[tuple[int, str], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._idle: dict[tuple[int, str], _Worker] = {}  # the longest idle comes first
        self._places = asyncio.Semaphore(cap)
        # Transfers can take an hour, so they may never take all places.
        self.transfer_places = asyncio.Semaphore(max(1, cap // 2))
        self._owner_workers = 0

    async def call(
        self,
        owner: Account | None,
        lane: str,
        call: calls.Call,
        result_type: type[Result],
        timeout: float = 120,
    ) -> Result:
        """Call as a job's owner, or as the daemon if `owner` is None."""
        key = (owner.uid if owner else -1, lane)
        async with self._lanes[key]:
            if owner is None:
                return await self._call(key, self.daemon_account, call, result_type, timeout)
            async with self._places:
                # These need the daemon's credentials, and take the owner's file rights themselves.
                is_transfer = isinstance(call, calls.Spool | calls.Retrieve)
                account = self.daemon_account if is_transfer else owner
                return await self._call(key, account, call, result_type, timeout)

    async def call_once(self, call: calls.Call, timeout: float) -> None:
        """A rare call as the daemon, which is not worth keeping a worker for."""
        await self.call(None, "once", call, type(None), timeout)
        if (-1, "once") in self._idle:
            self._expire((-1, "once"))

    async def _call(
        self,
        key: tuple[int, str],
        account: Account,
        call: calls.Call,
        result_type: type[Result],
        timeout: float,
    ) -> Result:
        label = type(call).__name__.lower()
        started = time.monotonic()
        try:
            reply = await self._ask(key, account, call, timeout)
            if reply.error is not None:
                raise (DeniedError if reply.denied else CallError)(reply.error)
            return msgspec.msgpack.decode(reply.result, type=result_type)
        except (CallError, OSError, msgspec.DecodeError) as error:
            self._metrics.schedd_errors.labels(label).inc()
            if isinstance(error, CallError):
                raise
            raise CallError(f"the worker failed: {str(error) or 'no answer in time'}") from None
        finally:
            self._metrics.schedd_duration.labels(label).observe(time.monotonic() - started)

    async def _ask(
        self, key: tuple[int, str], account: Account, call: calls.Call, timeout: float
    ) -> calls.Reply:
        worker = self._take(key, account)
        try:
            async with asyncio.timeout(timeout):
                reply = await worker.ask(call)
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

    def _take(self, key: tuple[int, str], account: Account) -> _Worker:
        if key in self._idle:
            if self._idle[key].alive:
                return self._wake(key)
            self._expire(key)
        capped = key[0] >= 0
        if capped and self._owner_workers >= self._cap:
            self._expire(next(other for other, idle in self._idle.items() if idle.capped))
        worker = _Worker(self._spawner, account, capped)
        self._owner_workers += capped
        return worker

    def _wake(self, key: tuple[int, str]) -> _Worker:
        worker = self._idle.pop(key)
        if worker.expiry:
            worker.expiry.cancel()
        return worker

    def _expire(self, key: tuple[int, str]) -> None:
        self._end(self._wake(key))

    def _end(self, worker: _Worker) -> asyncio.Future[object]:
        self._owner_workers -= worker.capped
        return worker.kill()
