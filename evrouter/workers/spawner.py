"""The daemon's side of the spawner process."""

import asyncio
import gc
import itertools
import os
import socket
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from evrouter.classad.ad import encode
from evrouter.config.load import as_one_file
from evrouter.config.table import ConfigTable
from evrouter.errors import EvrouterError
from evrouter.files import file_holding
from evrouter.workers.accounts import Account
from evrouter.workers.spawner_loop import (
    MAX_MESSAGE,
    Dismiss,
    Exit,
    Reconfigure,
    Spawn,
    SpawnerLoop,
)


@dataclass(frozen=True)
class Child:
    number: int
    exit: asyncio.Future[Exit]


class Spawner:
    def __init__(self, worker_main: Callable[[], None] = lambda: None) -> None:
        """Fork the spawner. Call this before there is a thread or an event loop."""
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        # Keeps the collector from touching, and so copying, the pages that children share.
        gc.collect()
        gc.freeze()
        self._pid = os.fork()
        if self._pid == 0:
            self._channel.close()
            SpawnerLoop(theirs, worker_main).run()
        theirs.close()
        self._channel.setblocking(False)
        self._numbers = itertools.count()
        self._exits: dict[int, asyncio.Future[Exit]] = {}
        self._outbox: deque[tuple[bytes, Sequence[int]]] = deque()

    def spawn(
        self,
        account: Account,
        argv: Sequence[str] | None,
        environment: Mapping[str, str],
        stdio: Sequence[int],
        *,
        vet: bool = False,
    ) -> Child:
        """Start a program, or a worker if `argv` is None. Takes over the `stdio` descriptors.

        Every child must be dismissed in the end, even one that has exited.
        """
        child = Child(next(self._numbers), asyncio.get_running_loop().create_future())
        self._exits[child.number] = child.exit
        identity = {"HOME": account.home, "USER": account.name, "LOGNAME": account.name}
        variables = {encode(k): encode(v) for k, v in {**environment, **identity}.items()}
        command = None if argv is None else [encode(word) for word in argv]
        self._send(Spawn(child.number, account, command, variables, vet), stdio)
        return child

    def dismiss(self, child: Child) -> None:
        self._send(Dismiss(child.number), ())

    def reconfigure(self, config: ConfigTable) -> None:
        with file_holding(encode(as_one_file(config))) as file:
            self._send(Reconfigure(), [os.dup(file.fileno())])

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        decoder = msgspec.msgpack.Decoder(Exit)
        while data := await loop.sock_recv(self._channel, MAX_MESSAGE):
            message = decoder.decode(data)
            waiter = self._exits.pop(message.child, None)
            if waiter and not waiter.done():
                waiter.set_result(message)
        raise EvrouterError("the process that starts workers and hooks has died")

    def close(self) -> None:
        """Return once every child has been killed."""
        self._channel.close()
        os.waitpid(self._pid, 0)

    def _send(self, message: Spawn | Dismiss | Reconfigure, fds: Sequence[int]) -> None:
        self._outbox.append((msgspec.msgpack.encode(message), fds))
        if len(self._outbox) == 1:
            self._flush()

    def _flush(self) -> None:
        loop = asyncio.get_running_loop()
        loop.remove_writer(self._channel.fileno())
        while self._outbox:
            data, fds = self._outbox[0]
            try:
                socket.send_fds(self._channel, [data], fds)
            except BlockingIOError:
                loop.add_writer(self._channel.fileno(), self._flush)
                return
            except ConnectionError:
                pass  # `run` reports it
            self._outbox.popleft()
            for fd in fds:
                os.close(fd)
