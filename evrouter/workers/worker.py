"""One worker process, from both sides: it runs the functions that the daemon sends it.

Requests are pickled. Replies are checked against a type, as a worker may run as a job's owner.
"""

import asyncio
import os
import pickle
import socket
import struct
import warnings
from collections.abc import Callable

import msgspec

from evrouter.classad.ad import one_line
from evrouter.errors import CallError, DeniedError, NotConnectedError
from evrouter.workers.accounts import Account
from evrouter.workers.spawner import Spawner

ERRORS: tuple[type[Exception], ...] = (CallError, DeniedError, NotConnectedError)

_HEADER = struct.Struct("!I")
_MAX_REPLY = 1 << 30
# An owner's worker only ever reports ids and errors.
_MAX_OWNER_REPLY = 16 << 20


class Reply(msgspec.Struct):
    error: str | None = None
    kind: int = 0  # of the error, as its position in ERRORS
    result: msgspec.Raw = msgspec.Raw(b"\xc0")


def serve() -> None:
    """The worker's life: it answers on descriptor 0 until the daemon closes that."""
    warnings.simplefilter("ignore")
    with open(0, "rb") as requests, open(0, "wb", closefd=False) as replies:
        while header := requests.read(_HEADER.size):
            function = pickle.loads(requests.read(_HEADER.unpack(header)[0]))
            try:
                reply = Reply(result=msgspec.Raw(msgspec.msgpack.encode(function())))
            except Exception as error:  # the bindings raise many kinds
                why = one_line(str(error) or repr(error)).strip()
                reply = Reply(why, ERRORS.index(type(error)) if type(error) in ERRORS else 0)
            data = msgspec.msgpack.encode(reply)
            replies.write(_HEADER.pack(len(data)) + data)
            replies.flush()


class Worker:
    def __init__(self, spawner: Spawner, account: Account, is_owners: bool) -> None:
        self._spawner, self.is_owners = spawner, is_owners
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        stdio = [theirs.detach(), os.open(os.devnull, os.O_WRONLY), os.dup(2)]
        self._child = spawner.spawn(account, None, {}, stdio)
        self.expiry: asyncio.TimerHandle | None = None

    @property
    def alive(self) -> bool:
        return not self._child.exit.done()

    async def ask(self, function: Callable[[], object]) -> Reply:
        data = pickle.dumps(function, pickle.HIGHEST_PROTOCOL)
        loop = asyncio.get_running_loop()
        await loop.sock_sendall(self._socket, _HEADER.pack(len(data)) + data)
        [size] = _HEADER.unpack(await self._receive(_HEADER.size))
        if size > (_MAX_OWNER_REPLY if self.is_owners else _MAX_REPLY):
            raise ConnectionError("its reply is too long")
        return msgspec.msgpack.decode(await self._receive(size), type=Reply)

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
