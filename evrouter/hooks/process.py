"""One process of a long-lived hook. It serves one request at a time, a line of JSON each way."""

import asyncio
import contextlib
import fcntl
import json
import os
import re
import termios
from collections.abc import Mapping

from evrouter.classad.ad import decode, encode
from evrouter.classad.parsing import excerpt
from evrouter.config.hooks import Hook
from evrouter.workers.accounts import Account
from evrouter.workers.program import KEPT_STDERR, MAX_OUTPUT, Fault, Pipe, ProgramEnd
from evrouter.workers.spawner import Spawner
from evrouter.workers.spawner_loop import Exit

_LAST_WORDS = 0.2  # how long the exit of a process that has closed its output is waited for
_LONGEST_LINE = 2 * MAX_OUTPUT
_GLOBAL_JOB_ID = re.compile(rb'^GlobalJobId *= *(".*")', re.MULTILINE)


class HookProcess:
    def __init__(
        self, spawner: Spawner, hook: Hook, account: Account, environment: dict[str, str], vet: bool
    ) -> None:
        """Raises OSError."""
        self._loop = asyncio.get_running_loop()
        self._line: asyncio.Future[None] | None = None
        self._unsent, self._checked = memoryview(b""), 0
        self.has_served = self.is_closed = False
        self.expiry: asyncio.TimerHandle | None = None
        with contextlib.ExitStack() as stack:
            self._out = Pipe(
                stack, account, _LONGEST_LINE, keeps_end=False, on_data=self._on_output
            )
            self._err = Pipe(stack, account, KEPT_STDERR, keeps_end=True)
            read_end, self._stdin = os.pipe()
            stack.callback(os.close, self._stdin)
            stack.callback(self._loop.remove_writer, self._stdin)
            os.fchown(read_end, account.uid, -1)
            os.set_blocking(self._stdin, False)
            stdio = (read_end, self._out.take_write_end(), self._err.take_write_end())
            variables = environment | {"EVROUTER_PERSISTENT": "1"}
            self._child = spawner.spawn(account, [hook.path], variables, stdio, vet=vet)
            stack.callback(spawner.dismiss, self._child)
            self._cleanup = stack.pop_all()
        self._child.exit.add_done_callback(lambda _: self._wake())

    @property
    def is_starting(self) -> bool:
        """It has yet to read its first request."""
        return not self.has_served and self._has_unread_input

    @property
    def _has_unread_input(self) -> bool:
        return bool(self._unsent) or any(fcntl.ioctl(self._stdin, termios.FIONREAD, bytes(4)))

    @property
    def is_sound(self) -> bool:
        """Between requests it must say nothing, or the next job would get that as its answer."""
        if not self.is_closed:
            self._out.read()
        return not (
            self.is_closed or self._out.data or self._out.done.done() or self._child.exit.done()
        )

    async def ask(self, request: Mapping[str, object]) -> ProgramEnd:
        self._line, self._checked = self._loop.create_future(), 0
        self._unsent = memoryview(json.dumps(request).encode() + b"\n")
        self._send()
        await self._line
        self._out.read()
        line, ended, rest = bytes(self._out.data).partition(b"\n")
        if not ended and not self._out.overflow.done():
            await asyncio.wait([self._child.exit], timeout=_LAST_WORDS)
        stderr = self.take_stderr()
        if self._out.overflow.done():
            return ProgramEnd.of_too_much_output(stderr)
        if not ended:
            end = (
                ProgramEnd.of(self._child.exit.result(), b"", stderr)
                if self._child.exit.done()
                else None
            )
            if end and end.fault in (Fault.SPAWN, Fault.SIGNAL):
                return end
            how = (end and end.detail) or "ended"
            return ProgramEnd(Fault.PROTOCOL, f"{how} without an answer", stderr=stderr)
        if not rest and (end := _answer(line, stderr)):
            named = _GLOBAL_JOB_ID.search(end.stdout)
            if self._has_unread_input or (named and decode(named[1]) not in str(request["input"])):
                mistake = "printed an answer to another request. It must print one line for each"
                return ProgramEnd(Fault.PROTOCOL, mistake, stderr=stderr)
            self._out.data.clear()
            self.has_served = True
            return end
        extra = excerpt(decode((rest if _answer(line, "") else line)[:1000]))
        mistake = f"printed a line that is no answer: {extra}. Messages belong on standard error"
        return ProgramEnd(Fault.PROTOCOL, mistake, stderr=stderr)

    def take_stderr(self) -> str:
        self._err.read()
        text = decode(bytes(self._err.data))
        self._err.data.clear()
        return text

    def close(self) -> None:
        self.is_closed = True
        self._cleanup.close()

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._stdin, self._unsent) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._unsent = memoryview(b"")  # its exit tells the rest
        if self._unsent:
            self._loop.add_writer(self._stdin, self._send)
        else:
            self._loop.remove_writer(self._stdin)

    def _on_output(self) -> None:
        if self._out.done.done() or self._out.data.find(b"\n", self._checked) >= 0:
            self._wake()
        self._checked = len(self._out.data)

    def _wake(self) -> None:
        if self._line and not self._line.done():
            self._line.set_result(None)


def _answer(line: bytes, stderr: str) -> ProgramEnd | None:
    # Python's own parser, as it carries the bytes that are not UTF-8.
    with contextlib.suppress(ValueError, RecursionError):
        match json.loads(decode(line)):
            case {"exit": int(code), **more} if 0 <= code < 256 and not isinstance(code, bool):
                output, error = more.get("output") or "", more.get("error") or ""
                if len(data := encode(output) if isinstance(output, str) else b"") > MAX_OUTPUT:
                    return ProgramEnd.of_too_much_output()
                if isinstance(output, str) and isinstance(error, str):
                    return ProgramEnd.of(Exit(0, code), data, (stderr + error)[-KEPT_STDERR:])
    return None
