"""The spawner process, which forks every worker and hook.

It is forked once, before the daemon has threads, job ads or a session with a schedd, so its
children inherit none of them. When the daemon goes, even by SIGKILL, it kills them all.
"""

import contextlib
import ctypes
import errno
import os
import select
import signal
import socket
import traceback
from collections.abc import Callable
from typing import NoReturn

import msgspec

from evrouter.classad.ad import one_line
from evrouter.config.load import activate_bindings_from
from evrouter.errors import ConfigError
from evrouter.files import close_descriptors
from evrouter.workers.accounts import Account
from evrouter.workers.safety import why_unfit

MAX_MESSAGE = 128 * 1024


# What the daemon and the spawner say to each other. `child` numbers are the daemon's own.


class Spawn(msgspec.Struct, tag=True):
    """Sent with the descriptors that become the child's 0, 1 and 2."""

    child: int
    account: Account
    argv: list[bytes] | None  # None starts a worker
    environment: dict[bytes, bytes]
    vet: bool  # the child does it, as a file server that hangs must not stop the daemon


class Dismiss(msgspec.Struct, tag=True):
    """Kill the child's process group, and forget it."""

    child: int


class Reconfigure(msgspec.Struct, tag=True):
    """Sent with a file of the configuration that later children are to have."""


class Exit(msgspec.Struct):
    child: int
    status: int = 0  # negative for a signal
    spawn_error: str | None = None


_PR_SET_PDEATHSIG = 1
# A terminal or systemd sends these to every process; the daemon decides what they mean.
_DAEMON_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP)
# Why a file that exists cannot be started.
_LIKELY_CAUSES = {
    errno.ENOENT: " (its #! line names no program, or ends in a Windows line end)",
    errno.ENOEXEC: " (a script must start with a #! line)",
    errno.EACCES: " (the job's account may not run it, or the program in its #! line)",
}

_prctl = ctypes.CDLL(None).prctl


def signal_at_parents_death(number: int) -> None:
    _prctl(_PR_SET_PDEATHSIG, number, 0, 0, 0)


class SpawnerLoop:
    def __init__(self, channel: socket.socket, worker_main: Callable[[], None]) -> None:
        self._channel, self._worker_main = channel, worker_main
        self._decoder: msgspec.msgpack.Decoder[Spawn | Dismiss | Reconfigure]
        self._decoder = msgspec.msgpack.Decoder(Spawn | Dismiss | Reconfigure)
        # A child stays a zombie until it is dismissed, so that its group id is not reused.
        self._pids: dict[int, int] = {}
        self._running: dict[int, int] = {}
        self._workers: set[int] = set()

    def run(self) -> NoReturn:
        try:
            with contextlib.suppress(ConnectionError):
                self._serve()
        except Exception:
            traceback.print_exc()
        finally:
            for pid in self._pids.values():
                _kill_group(pid)
            for child in self._workers & self._running.keys():
                os.waitpid(self._running[child], 0)
            os._exit(0)

    def _serve(self) -> None:
        for number in _DAEMON_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        while True:
            readable, _, _ = select.select([self._channel.fileno(), woken], [], [])
            if woken in readable:
                os.read(woken, 4096)
                self._report_exits()
            if self._channel.fileno() in readable:
                data, fds, _, _ = socket.recv_fds(self._channel, MAX_MESSAGE, 3)
                if not data:
                    return
                request = self._decoder.decode(data)
                if isinstance(request, Spawn):
                    self._spawn(request, fds)
                elif isinstance(request, Dismiss):
                    self._dismiss(request.child)
                else:
                    with open(fds[0], "rb") as file, contextlib.suppress(ConfigError):
                        activate_bindings_from(file)

    def _spawn(self, request: Spawn, fds: list[int]) -> None:
        parent = os.getpid()
        try:
            pid = os.fork()
        except OSError as error:
            self._send(Exit(request.child, spawn_error=str(error)))
        else:
            if pid == 0:
                self._become_child(request, fds, parent)
            self._pids[request.child] = self._running[request.child] = pid
            if request.argv is None:
                self._workers.add(request.child)
        for fd in fds:
            os.close(fd)

    def _become_child(self, request: Spawn, fds: list[int], parent: int) -> NoReturn:
        try:
            os.setsid()
            signal.set_wakeup_fd(-1)
            for number in (*_DAEMON_SIGNALS, signal.SIGCHLD):
                signal.signal(number, signal.SIG_DFL)
            for target, fd in enumerate(fds):
                os.dup2(fd, target)
            close_descriptors(self._channel.fileno())
            os.chdir("/")
            request.account.become()
            # After the change of account, which would clear it.
            signal_at_parents_death(signal.SIGKILL)
            if os.getppid() != parent:
                os._exit(1)
            if request.argv is not None:
                if request.vet and (problem := why_unfit(os.fsdecode(request.argv[0]))):
                    raise ValueError(problem)
                for number in (signal.SIGPIPE, signal.SIGXFSZ):
                    signal.signal(number, signal.SIG_DFL)
                os.execve(request.argv[0], request.argv, request.environment)
            self._channel.close()
            os.environb.update(request.environment)
            self._worker_main()
        except (OSError, ValueError) as error:
            why = one_line(getattr(error, "strerror", None) or str(error))
            if request.argv and os.path.isfile(request.argv[0]):
                why += _LIKELY_CAUSES.get(getattr(error, "errno", 0), "")
            self._send(Exit(request.child, spawn_error=why))
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _report_exits(self) -> None:
        for child, pid in list(self._running.items()):
            flags = os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT
            state = os.waitid(os.P_PID, pid, flags)
            if state is None:
                continue
            if state.si_code == os.CLD_STOPPED:
                # A user can stop a worker of their own, which would hold its slot for ever.
                if child in self._workers:
                    _kill_group(pid)
                continue
            del self._running[child]
            self._workers.discard(child)
            exited = state.si_code == os.CLD_EXITED
            self._send(Exit(child, state.si_status if exited else -state.si_status))
            if child not in self._pids:
                os.waitpid(pid, 0)

    def _dismiss(self, child: int) -> None:
        if pid := self._pids.pop(child, None):
            _kill_group(pid)
            if child not in self._running:
                os.waitpid(pid, 0)

    def _send(self, message: Exit) -> None:
        self._channel.send(msgspec.msgpack.encode(message))


def _kill_group(pid: int) -> None:
    # The process first: it may not have made its group yet.
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)
