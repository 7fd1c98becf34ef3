"""One host, booted from the image in namespaces of its own, with no network but loopback."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Self

from tests.harness import PoolError, wait_until
from tests.harness.debian import output_of

_HERE = Path(__file__).parent
_NAMESPACES = ("--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup")
_ENVIRONMENT = ("HOME=/root", "LANG=C.UTF-8", "PATH=/usr/local/bin:/usr/sbin:/usr/bin")
_LOGS = """
    journalctl --no-pager --lines 60 --unit 'evrouter*' --unit condor-ce
    tail --lines 25 /var/log/condor{-ce,}/{MasterLog,JobRouterLog,SchedLog}
    condor_ce_q -allusers -af:jh JobStatus RoutedToJobId HoldReason
"""


class Host:
    """Each of `shared` is a folder of this machine, which the host sees under /srv."""

    def __init__(self, image: Path, **shared: Path) -> None:
        self._image = image
        self._shared = {"inside": _HERE / "inside", **shared}

    def __enter__(self) -> Self:
        self._work = Path(tempfile.mkdtemp(prefix="evrouter-site-", dir="/var/tmp"))
        cgroups = output_of("findmnt", "-nt", "cgroup2", "-o", "TARGET").split()[0]
        self._cgroup = Path(cgroups, self._work.name)
        self._cgroup.mkdir()
        with (self._work / "boot.log").open("w") as log:
            self._process = subprocess.Popen(
                [
                    *("sh", "-c", 'echo $$ > "$0" && exec "$@"', self._cgroup / "cgroup.procs"),
                    # The host ends with the tests, even if they are killed.
                    *("setpriv", "--pdeathsig", "KILL", "unshare", *_NAMESPACES, "--kill-child"),
                    *(_HERE / "boot.sh", self._image, self._work),
                    *(f"{name}={folder}" for name, folder in self._shared.items()),
                ],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            self._init = wait_until(self._systemd_pid)
            self.wait("systemctl is-system-running | grep -Ex 'running|degraded'")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        wait_until(lambda: "populated 0" in (self._cgroup / "cgroup.events").read_text())
        output_of("find", self._cgroup, "-depth", "-type", "d", "-delete")
        shutil.rmtree(self._work)

    def attempt(self, script: str, user: str = "root") -> subprocess.CompletedProcess[str]:
        """Run `script` with bash in the user's home, up to the first command that fails."""
        enter = ("nsenter", "--target", self._init, *_NAMESPACES, "--root", "--wd")
        shell = ("runuser", "-u", user, "--", "bash", "-ec", f"cd\n{script}")
        return subprocess.run(
            [*enter, "env", "-i", *_ENVIRONMENT, *shell],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
            umask=0o022,
        )

    def run(self, script: str, user: str = "root") -> str:
        done = self.attempt(script, user)
        if done.returncode:
            raise PoolError(f"{script}\nexited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout.strip()

    def succeeds(self, script: str, user: str = "root") -> bool:
        return self.attempt(script, user).returncode == 0

    def wait(self, script: str, timeout: float = 60, user: str = "root") -> None:
        """Run `script` again and again until it succeeds."""
        try:
            wait_until(lambda: self.succeeds(f"sleep 0.3\n{script}", user), timeout)
        except TimeoutError:
            self.run(script, user)  # Fails once more, and shows what it printed.

    def write(self, path: str, text: str, user: str = "root") -> None:
        self.run(f"cat > {path} <<'END_OF_FILE'\n{text}\nEND_OF_FILE", user)

    def wait_for_ce(self) -> None:
        self.wait("condor_ce_status -schedd -af Name | grep .")

    def logs(self) -> str:
        return self.attempt(f"set +e\n{_LOGS}").stdout

    def _systemd_pid(self) -> str | None:
        if self._process.poll() is not None:
            raise PoolError(f"the site did not boot:\n{(self._work / 'boot.log').read_text()}")
        find = ["pgrep", "--parent", str(self._process.pid), "--exact", "systemd"]
        return subprocess.run(find, capture_output=True, text=True).stdout.strip()
