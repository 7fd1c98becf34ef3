"""A real HTCondor pool in a temporary folder, driven through the command-line tools.

The bindings are never used here: they keep one configuration and one identity for each process.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self

from tests.harness.accounts import become, daemon_account, make_folder, user_accounts
from tests.harness.errors import PoolError
from tests.harness.settings import DAEMON_FOLDERS, STOCK_ROUTER, pool_settings, startd_names
from tests.harness.waiting import wait_until

JobAd = dict[str, Any]

# Inherited settings could point at a site's real pool, or at a real service manager.
_FOREIGN_VARIABLES = ("CONDOR_", "_CONDOR_", "NOTIFY_SOCKET", "JOURNAL_STREAM", "STATE_DIRECTORY")
# The master then exits by itself, should its starter have been killed.
_LIFETIME_MINUTES = 240


class Pool:
    """Master, collector and schedd; with `startds`, also a negotiator and `node1`, `node2`..."""

    def __init__(self, release: Path, config: str = "", startds: int = 0) -> None:
        self.release = release
        self.users = user_accounts()
        self.machines = startd_names(startds)
        self.dir = Path(tempfile.mkdtemp(prefix="evrouter-pool-", dir="/tmp"))
        self.dir.chmod(0o755)
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().startswith(_FOREIGN_VARIABLES)
        }
        self.env["CONDOR_CONFIG"] = str(self.dir / "condor_config")
        self.env["PATH"] = f"{release}/bin:{release}/sbin:{os.environ['PATH']}"
        self._master: subprocess.Popen[bytes] | None = None

        for name in (*DAEMON_FOLDERS, *(f"execute/{machine}" for machine in self.machines)):
            make_folder(self.dir / name, daemon_account())
        for name in ("config.d", "scripts", "home"):
            make_folder(self.dir / name)
        for user in self.users:
            make_folder(self.home(user), user)
        self._append("condor_config", pool_settings(self.dir, release, self.users, startds))
        self.configure(config)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        self._master = subprocess.Popen(
            ["condor_master", "-f", "-runfor", str(_LIFETIME_MINUTES)],
            env=self.env,
            cwd=self.dir,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
            umask=0o022,
        )
        try:
            wait_until(self._schedd_answers)
            if self.machines:
                wait_until(lambda: self._advertised_machines() >= set(self.machines), 60)
        except TimeoutError:
            raise PoolError(f"the pool did not start:\n{self.daemon_log('MasterLog')}") from None

    def stop(self) -> None:
        """Stop the daemons and their jobs, and keep the files."""
        if self._master is not None:
            self._master.send_signal(signal.SIGQUIT)
            self._master.wait(60)
            self._master = None

    def close(self) -> None:
        """Stop the pool and remove its folder."""
        self.stop()
        shutil.rmtree(self.dir, ignore_errors=True)

    def home(self, user: str | None = None) -> Path:
        """A folder that `user` owns, by default the first of `users`."""
        return self.dir / "home" / (user or self.users[0])

    def script(self, name: str, body: str) -> Path:
        """Write an `sh` script that every account can run."""
        path = self.dir / "scripts" / name
        # In one step: a schedd that finds a script being written leaves its job idle for good.
        draft = path.with_name(f"{name}.draft")
        draft.write_text(f"#!/bin/sh\n{body}\n")
        draft.chmod(0o755)
        return draft.replace(path)

    def configure(self, text: str) -> None:
        """Append settings. Running daemons see them after `reconfig`."""
        self._append("config.d/50-local", f"{text}\n")

    def reconfig(self) -> None:
        self.run("condor_reconfig")

    def daemon_log(self, name: str = "SchedLog") -> str:
        path = self.dir / "log" / name
        return path.read_text(errors="replace") if path.exists() else ""

    def run(
        self,
        *argv: str | Path,
        user: str | None = None,
        check: bool = True,
        input: str | None = None,
        timeout: float = 120,
    ) -> subprocess.CompletedProcess[str]:
        """Run a command as `user` in their home, or else as the pool's administrator."""
        folder = self.home(user) if user else self.dir
        identity = {"HOME": str(folder), "USER": user, "LOGNAME": user} if user else {}
        done = subprocess.run(
            [*become(user), *argv],
            env=self.env | identity,
            cwd=folder,
            input=input or "",
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=timeout,
        )
        if check and done.returncode:
            command = " ".join(map(str, argv))
            raise PoolError(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    def submit(
        self, description: str, user: str | None = None, count: int = 1, spool: bool = False
    ) -> list[str]:
        """Submit from the user's home. `queue count` is added unless there is a queue line."""
        if not re.search(r"(?im)^\s*queue\b", description):
            description += f"\nqueue {count}"
        command = ["condor_submit", "-terse", *(["-spool"] if spool else []), "-"]
        done = self.run(*command, user=user or self.users[0], input=f"{description}\n")
        return [
            f"{cluster}.{proc}"
            for cluster, first, last in re.findall(r"(\d+)\.(\d+) - \d+\.(\d+)", done.stdout)
            for proc in range(int(first), int(last) + 1)
        ]

    def jobs(self, constraint: str = "true") -> list[JobAd]:
        return self._ads("condor_q", "-allusers", "-constraint", constraint)

    def job(self, job: str) -> JobAd | None:
        return next(iter(self._ads("condor_q", "-allusers", job)), None)

    def copies(self, job: str) -> list[JobAd]:
        """The queued jobs that were routed from `job`."""
        return self.jobs(f'RoutedFromJobId == "{job}"')

    def history(self, job: str) -> JobAd | None:
        """The job's last ad, once it has left the queue."""
        if not (self.dir / "spool/history").exists():
            return None
        return next(iter(self._ads("condor_history", "-limit", "1", job)), None)

    def raw(self, job: str) -> dict[str, str]:
        """The job's attributes as `condor_q -long` prints them."""
        lines = self.run("condor_q", "-allusers", "-long", job).stdout.split("\n")
        return dict(line.split(" = ", 1) for line in lines if line)

    @property
    def schedd_pid(self) -> int:
        return wait_until(lambda: self._pid("schedd"))

    def restart_schedd(self, kill: bool = False) -> None:
        """End the schedd, and wait until the master's next one answers."""
        old = self.schedd_pid
        os.kill(old, signal.SIGKILL if kill else signal.SIGQUIT)
        wait_until(lambda: self._pid("schedd") not in (old, None) and self._schedd_answers())

    def stop_schedd(self) -> None:
        """Stop the schedd until `start_schedd`."""
        pid = self.schedd_pid
        self.run("condor_off", "-fast", "-daemon", "schedd")
        wait_until(lambda: not Path(f"/proc/{pid}").exists())

    def start_schedd(self) -> None:
        self.run("condor_on", "-daemon", "schedd")
        wait_until(self._schedd_answers)

    def start_stock_router(self) -> None:
        """Have the master run `condor_job_router`, whose log is `JobRouterLog`."""
        self._append("config.d/90-stock-router", STOCK_ROUTER)
        self._reconfig_master()
        wait_until(lambda: self._pid("job_router"))

    def stop_stock_router(self) -> None:
        pid = self._pid("job_router")
        (self.dir / "config.d/90-stock-router").unlink()
        self._reconfig_master()
        wait_until(lambda: not Path(f"/proc/{pid}").exists())
        (self.dir / "run/job_router.pid").unlink(missing_ok=True)

    def _reconfig_master(self) -> None:
        if self._master is None:
            raise PoolError("the pool is not running")
        self._master.send_signal(signal.SIGHUP)

    def _append(self, name: str, text: str) -> None:
        with (self.dir / name).open("a", encoding="utf-8", errors="surrogateescape") as file:
            file.write(text)
        (self.dir / name).chmod(0o644)

    def _ads(self, *argv: str) -> list[JobAd]:
        ads: list[JobAd] = json.loads(self.run(*argv, "-json").stdout.strip() or "[]")
        return ads

    def _pid(self, daemon: str) -> int | None:
        try:
            return int((self.dir / "run" / f"{daemon}.pid").read_text())
        except (FileNotFoundError, ValueError):
            return None

    def _schedd_answers(self) -> bool:
        if self._master is None or self._master.poll() is not None:
            raise PoolError(f"the master has exited:\n{self.daemon_log('MasterLog')}")
        return self.run("condor_q", "-totals", check=False).returncode == 0

    def _advertised_machines(self) -> set[str]:
        return set(self.run("condor_status", "-af", "Machine", check=False).stdout.split())
