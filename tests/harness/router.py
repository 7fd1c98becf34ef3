"""`evrouter run` as a child process, against a throw-away pool."""

import os
import random
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from tests.harness.accounts import become
from tests.harness.errors import PoolError
from tests.harness.pool import Pool
from tests.harness.waiting import wait_until

# Python and the checkout may lie in a folder that only root can enter.
_MAY_READ_ANY_FILE = ("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")


class Response(NamedTuple):
    status: int
    text: str


class Router:
    """One configuration of the daemon, which can be started and stopped many times."""

    def __init__(
        self,
        pool: Pool,
        *args: str,
        env: Mapping[str, str] | None = None,
        program: Path | None = None,
    ) -> None:
        self.pool = pool
        self.args = args
        self.program = program or Path(sys.executable).with_name("evrouter")
        self.address = free_address()
        self.env = {**pool.env, "_CONDOR_EVROUTER_METRICS_ADDRESS": self.address, **(env or {})}
        descriptor, name = tempfile.mkstemp(prefix="evrouter-", suffix=".log", dir=pool.dir)
        os.close(descriptor)
        self.log_path = Path(name)
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def process(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            raise PoolError("evrouter has not been started")
        return self._process

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def log(self) -> str:
        """Standard output and error so far, of every start."""
        return self.log_path.read_text(errors="replace")

    def start(self, wait: bool = True) -> None:
        if self.running:
            raise PoolError("evrouter is already running")
        with self.log_path.open("ab") as log:
            self._process = subprocess.Popen(
                [self.program, "run", *self.args],
                env=self.env,
                cwd=self.pool.dir,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        if wait:
            self.wait_ready()

    def wait_ready(self, timeout: float = 60) -> None:
        wait_until(self._is_ready, timeout)

    def wait(self, timeout: float = 30) -> int:
        """Wait for the daemon to exit, and return its exit code."""
        return self.process.wait(timeout)

    def stop(self) -> int:
        """Send SIGTERM, and return the exit code."""
        self.process.terminate()
        try:
            return self.wait()
        except subprocess.TimeoutExpired:
            self.kill()
            raise PoolError("evrouter did not stop on SIGTERM") from None

    def kill(self) -> None:
        self.process.kill()
        self.wait()

    def restart(self, wait: bool = True) -> None:
        """Kill it, and start it again."""
        self.kill()
        self.start(wait)

    def reload(self) -> None:
        """Send SIGHUP, without waiting for its effect."""
        self.process.send_signal(signal.SIGHUP)

    def get(self, path: str) -> Response:
        connection = HTTPConnection(self.address, timeout=10)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return Response(response.status, response.read().decode())
        finally:
            connection.close()

    def samples(self) -> list[Sample]:
        families = text_string_to_metric_families(self.get("/metrics").text)
        return [sample for family in families for sample in family.samples]

    def metric(self, name: str, /, **labels: str) -> float:
        """The sum of the samples of that full name that have these labels."""
        return sum(
            sample.value
            for sample in self.samples()
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def cli(self, *args: str, user: str | None = None) -> subprocess.CompletedProcess[str]:
        """Run another `evrouter` command, whatever its exit code.

        Another `user` has their own identity and right to write, but can read any file.
        """
        return subprocess.run(
            [*become(user, *_MAY_READ_ANY_FILE), self.program, *args],
            env=self.env,
            cwd=self.pool.dir,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=120,
        )

    def _is_ready(self) -> bool:
        if not self.running:
            raise PoolError(f"evrouter exited with {self.process.returncode}:\n{self.log}")
        try:
            return self.get("/readyz").status == 200
        except OSError:
            return False


def free_address() -> str:
    """A loopback address of its own: a port that was free can be taken before it is used."""
    return f"127.{'.'.join(str(random.SystemRandom().randrange(1, 255)) for _ in range(3))}:19718"
