"""A forked process that evaluates expressions under limits on time and memory.

Nothing interrupts the library, and a short expression can take it years. The fork has this
process's user maps as they are, and lives a few seconds, so that it costs nothing at rest.
"""

import contextlib
import gc
import marshal
import os
import resource
import select
import signal
import socket
import threading
import time
from pathlib import Path
from typing import NoReturn

from evrouter.ads import library
from evrouter.ads.value import TOO_COSTLY, Value

_MORE_MEMORY = 512 << 20
_LONGEST_VALUE = 16 << 20
_LIFETIME = 10
# For a wait that takes no CPU, such as `userHome()` asking a directory service.
_LONGEST_WAIT = 10


class Sandbox:
    def __init__(self) -> None:
        self._child: tuple[int, socket.socket] | None = None
        self._lock = threading.RLock()  # a reload reads the configuration in a thread

    def evaluate(self, native: str, members: str, seconds: float) -> tuple[Value, float]:
        """The value and the CPU time that it took. One that was stopped took all `seconds`."""
        with self._lock:
            is_fresh = self._child is None
            self._child = self._child or _fork()
            try:
                with self._child[1].makefile("rwb") as stream:
                    marshal.dump((native, members, seconds), stream)
                    stream.flush()
                    *value, used = marshal.load(stream)
                return Value(*value), used
            except (EOFError, ConnectionError):
                status = self.close()
            if not is_fresh and status in (0, -signal.SIGKILL):  # no fault of this expression
                return self.evaluate(native, members, seconds)
            return TOO_COSTLY, seconds

    def close(self) -> int:
        """End the process, if there is one, and return its exit code."""
        with self._lock:
            if self._child is None:
                return 0
            (pid, channel), self._child = self._child, None
            os.kill(pid, signal.SIGKILL)
            channel.close()
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _fork() -> tuple[int, socket.socket]:
    ours, theirs = socket.socketpair()
    with theirs:
        pid = os.fork()
        if pid == 0:
            _live(theirs)
    return pid, ours


def _live(channel: socket.socket) -> NoReturn:
    try:
        _confine(channel.fileno())
        with contextlib.suppress(EOFError):
            _serve(channel)
        os._exit(0)
    finally:
        os._exit(1)


def _confine(kept: int) -> None:
    gc.disable()
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    # The daemon's pipes and sockets must close when it closes them.
    os.closerange(0, kept)
    os.closerange(kept + 1, 2**31 - 1)
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    _, most = resource.getrlimit(resource.RLIMIT_AS)
    if most == resource.RLIM_INFINITY or most > size + _MORE_MEMORY:
        resource.setrlimit(resource.RLIMIT_AS, (size + _MORE_MEMORY, most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _serve(channel: socket.socket) -> None:
    stream, end = channel.makefile("rwb"), time.monotonic() + _LIFETIME
    waiting = select.poll()
    waiting.register(channel, select.POLLIN)
    while (left := end - time.monotonic()) > 0 and waiting.poll(1000 * left):
        native, members, seconds = marshal.load(stream)
        started = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, seconds)
        signal.alarm(_LONGEST_WAIT)
        value = library.evaluate(native, members)
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.alarm(0)
        if len(value.text) > _LONGEST_VALUE:
            raise MemoryError
        marshal.dump((*value, time.process_time() - started), stream)
        stream.flush()
