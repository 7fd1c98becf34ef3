"""Run a program as some account, to its end or to a timeout, and collect what it prints."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from evrouter.classad.ad import decode, one_line
from evrouter.files import file_holding
from evrouter.workers.accounts import Account
from evrouter.workers.spawner import Spawner
from evrouter.workers.spawner_loop import Exit

MAX_OUTPUT = 16 << 20
KEPT_STDERR = 8 << 10
# How long a helper of the program, such as `tee`, may go on writing after the program has exited.
_OUTPUT_GRACE = 1.0


class Fault(StrEnum):
    """The values are the `reason` label of metrics."""

    EXIT = "exit"
    SIGNAL = "signal"
    TIMEOUT = "timeout"
    OUTPUT = "output"
    SPAWN = "spawn"
    PROTOCOL = "protocol"  # of a long-lived hook


@dataclass(frozen=True)
class ProgramEnd:
    fault: Fault | None = None
    detail: str = ""
    exit_code: int | None = None
    stdout: bytes = b""
    stderr: str = ""  # its end, if it is long

    @staticmethod
    def of(end: Exit, stdout: bytes, stderr: str) -> "ProgramEnd":
        if end.spawn_error:
            return ProgramEnd(Fault.SPAWN, f"could not be started: {end.spawn_error}")
        if end.status < 0:
            return ProgramEnd(Fault.SIGNAL, f"died of signal {-end.status}", None, stdout, stderr)
        if end.status > 0:
            return ProgramEnd(Fault.EXIT, f"exited with {end.status}", end.status, stdout, stderr)
        return ProgramEnd(exit_code=0, stdout=stdout, stderr=stderr)

    @staticmethod
    def of_too_much_output(stderr: str = "") -> "ProgramEnd":
        return ProgramEnd(Fault.OUTPUT, f"printed more than {MAX_OUTPUT >> 20} MiB", stderr=stderr)

    @property
    def last_error_line(self) -> str:
        return one_line(self.stderr.strip().rpartition("\n")[2])

    def __str__(self) -> str:
        return f"{self.detail}: {self.last_error_line}" if self.last_error_line else self.detail


class Pipe:
    """Collects one output stream. `done` is set at its end, or once it is past a hard limit."""

    def __init__(
        self,
        stack: contextlib.ExitStack,
        account: Account,
        limit: int,
        *,
        keeps_end: bool,
        on_data: Callable[[], None] = lambda: None,
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._limit, self._keeps_end, self._on_data = limit, keeps_end, on_data
        self._read_end, self._write_end = os.pipe()
        self._open = {self._read_end, self._write_end}
        stack.callback(self._close)
        # Lets the program open /dev/stdout and /dev/stderr by name.
        os.fchown(self._write_end, account.uid, -1)
        os.set_blocking(self._read_end, False)
        self.data = bytearray()
        self.done: asyncio.Future[None] = self._loop.create_future()
        self.overflow: asyncio.Future[None] = self._loop.create_future()
        self._loop.add_reader(self._read_end, self.read)

    def read(self) -> None:
        if self.done.done():
            return
        with contextlib.suppress(BlockingIOError):
            chunk = os.read(self._read_end, 1 << 16)
            self.data += chunk
            if self._keeps_end:
                del self.data[: -self._limit]
            if len(self.data) > self._limit:
                self.overflow.set_result(None)
            if not chunk or self.overflow.done():
                self._loop.remove_reader(self._read_end)
                self.done.set_result(None)
            self._on_data()

    def take_write_end(self) -> int:
        self._open.remove(self._write_end)
        return self._write_end

    def _close(self) -> None:
        self._loop.remove_reader(self._read_end)
        for fd in self._open:
            os.close(fd)


async def run_program(
    spawner: Spawner,
    account: Account,
    argv: Sequence[str],
    environment: Mapping[str, str],
    stdin: bytes,
    timeout: float,
    *,
    vet: bool = False,
) -> ProgramEnd:
    """Whatever happens, cancellation included, the program's process group is killed.

    With `vet`, a file that other users could replace is not run.
    """
    with contextlib.ExitStack() as stack:
        try:
            out = Pipe(stack, account, MAX_OUTPUT, keeps_end=False)
            err = Pipe(stack, account, KEPT_STDERR, keeps_end=True)
            # A file, not a pipe, so that a program may ignore its input or read it late.
            with file_holding(stdin) as file:
                stdio = (os.dup(file.fileno()), out.take_write_end(), err.take_write_end())
        except OSError as error:
            return ProgramEnd(Fault.SPAWN, f"could not be started: {error.strerror}")
        child = spawner.spawn(account, argv, environment, stdio, vet=vet)
        stack.callback(spawner.dismiss, child)
        ends: list[asyncio.Future[object]] = [child.exit, out.overflow]  # type: ignore[list-item]
        await asyncio.wait(ends, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        if child.exit.done() and not (out.done.done() and err.done.done()):
            await asyncio.wait([out.done, err.done], timeout=_OUTPUT_GRACE)

    stdout, stderr = bytes(out.data), decode(bytes(err.data))
    if out.overflow.done():
        return ProgramEnd.of_too_much_output(stderr)
    if not child.exit.done():
        return ProgramEnd(Fault.TIMEOUT, f"timed out after {timeout:g} s", None, stdout, stderr)
    end = ProgramEnd.of(child.exit.result(), stdout, stderr)
    if not end.fault and not out.done.done():
        return ProgramEnd(
            Fault.OUTPUT, "left a child that keeps its output open", None, stdout, stderr
        )
    return end
