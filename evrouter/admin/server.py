"""The control socket. Anyone may connect, and the kernel says who they are."""

import asyncio
import contextlib
import json
import logging
import os
import pwd
import socket
import stat
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from evrouter.admin import protocol
from evrouter.admin.protocol import CommandError, ExitCode, Report, Request
from evrouter.concurrency import Tasks, in_own_thread
from evrouter.errors import EvrouterError


@dataclass(frozen=True)
class Caller:
    name: str
    is_admin: bool

    def may_see(self, owner: str) -> bool:
        return self.is_admin or owner == self.name


def account_name(uid: int) -> str:
    """May block on a directory service."""
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid {uid}"


log = logging.getLogger(__name__)

# Gives the lines of the reply.
Answerer = Callable[[Request, Caller], AsyncIterator[Report]]


class Server:
    def __init__(self, answer: Answerer, admins: Collection[int]) -> None:
        self._answer, self._admins = answer, admins
        self._connections: Counter[int] = Counter()
        self._listeners: list[asyncio.Server] = []
        self._path: Path | None = None
        self._tasks = Tasks()
        # Users take turns, line by line: together they cost the loop no more than one of them.
        self._users_turn = asyncio.Lock()

    async def listen(self, path: Path) -> None:
        """Raises OSError."""
        path.unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(str(path))
        self._path = path
        _open_to_all(path)
        limit = protocol.MAX_REQUEST_BYTES
        self._listeners.append(
            await asyncio.start_unix_server(self._accept, sock=listener, limit=limit)
        )

    async def put_up_signpost(self, address: str, folder: Path) -> None:
        """If another process has the address, commands find the folder by the configuration."""

        def tell(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            writer.write(bytes(folder))
            writer.close()

        with contextlib.suppress(OSError):
            self._listeners.append(await asyncio.start_unix_server(tell, address))

    def close(self) -> None:
        for listener in self._listeners:
            listener.close()
        self._tasks.cancel_all()
        if self._path:
            with contextlib.suppress(OSError):
                self._path.unlink()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        uid = protocol.peer_uid(writer.get_extra_info("socket"))
        if not self._has_room(uid):
            _refuse(writer, ExitCode.UNAVAILABLE, "too many commands are running; try again")
            writer.close()
            return
        self._connections[uid] += 1
        self._tasks.start(self._serve(uid, reader, writer))

    def _has_room(self, uid: int) -> bool:
        of_users = sum(n for other, n in self._connections.items() if other not in self._admins)
        return self._connections[uid] < protocol.CONNECTIONS_PER_USER and (
            uid in self._admins or of_users < protocol.CONNECTIONS_OF_ALL_USERS
        )

    async def _serve(
        self, uid: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        # So that `drain` waits for the last byte, and a client that does not read times out.
        writer.transport.set_write_buffer_limits(0)
        try:
            request = await _read_request(reader)
            async with asyncio.timeout(protocol.SECONDS_TO_ANSWER) as timeout:
                caller = Caller(
                    await in_own_thread(partial(account_name, uid)), uid in self._admins
                )
                await self._reply(request, caller, writer, timeout)
        except TimeoutError:
            _refuse(writer, ExitCode.UNAVAILABLE, "the request took too long")
        except ConnectionError:
            pass
        except EvrouterError as error:
            _refuse(writer, getattr(error, "exit_code", ExitCode.FAILED), str(error))
        except Exception:
            log.exception("a command met a fault in evrouter")
            _refuse(writer, ExitCode.FAILED, "evrouter met a fault; see its log")
        finally:
            self._connections -= Counter([uid])
            writer.transport.abort()

    async def _reply(
        self,
        request: Request,
        caller: Caller,
        writer: asyncio.StreamWriter,
        timeout: asyncio.Timeout,
    ) -> None:
        lines = self._answer(request, caller)
        while True:
            async with contextlib.nullcontext() if caller.is_admin else self._users_turn:
                line = await anext(lines, None)
                if line is None:
                    return
                _send(writer, line)
                await asyncio.sleep(0)
            await writer.drain()
            if caller.is_admin:  # an undo may be long, as long as it gets on
                timeout.reschedule(asyncio.get_running_loop().time() + protocol.SECONDS_TO_ANSWER)


async def _read_request(reader: asyncio.StreamReader) -> Request:
    try:
        line = await asyncio.wait_for(reader.readline(), protocol.SECONDS_TO_ASK)
        request = msgspec.json.decode(line, type=Request)
    except (ValueError, RecursionError, msgspec.DecodeError):
        limit = protocol.MAX_REQUEST_BYTES
        message = f"the request is not one that evrouter knows, or is over {limit} bytes"
        raise CommandError(ExitCode.USAGE, message) from None
    if request.version != protocol.VERSION:
        raise CommandError(ExitCode.FAILED, "the daemon is of another release; restart it")
    return request


def _open_to_all(path: Path) -> None:
    """Through a descriptor, as the folder's owner could put a link in the socket's place."""
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
            os.chmod(f"/proc/self/fd/{descriptor}", 0o666)
    finally:
        os.close(descriptor)


def _refuse(writer: asyncio.StreamWriter, exit_code: ExitCode, message: str) -> None:
    if not writer.is_closing():
        _send(writer, {"error": message, "exit_code": exit_code})


def _send(writer: asyncio.StreamWriter, line: Report) -> None:
    writer.write(json.dumps(line, separators=(",", ":")).encode() + b"\n")
