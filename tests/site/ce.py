"""A CE's administrator, who follows docs/htcondor-ce.md."""

import json

import pytest

from tests.site.factory import Factory
from tests.site.host import Host
from tests.support.manual import commands

PAGE = commands("htcondor-ce.md")
MANAGERS = ("systemd", "condor_master")
STOCK_ROUTER = "pgrep --full ^condor_job_router"


def on_one_site(name: str, value: object) -> object:
    """A parameter whose tests run in order, in one worker, as they share a site."""
    return pytest.param(value, id=name, marks=pytest.mark.xdist_group(name))


class Ce:
    def __init__(self, host: Host, batch: str, manager: str) -> None:
        self.host, self.batch, self.manager = host, batch, manager
        self.factory = Factory(host)

    def follow(self, heading: str) -> str:
        return "\n".join(self.host.run(block) for block in PAGE[heading])

    def prepare(self) -> None:
        self.host.run(commands("install.md")["1. Install the package"][1])
        self.follow("1. Prepare the CE")
        if self.batch == "condor":
            self.follow("If the batch system is HTCondor")

    def swap(self) -> None:
        self.follow(f"Under {self.manager}")
        self.wait_ready()
        assert not self.host.succeeds(STOCK_ROUTER)

    def roll_back(self) -> None:
        self.follow(f"From {self.manager}")
        self.host.wait(STOCK_ROUTER, 30)
        assert self.pid() is None

    def wait_ready(self, timeout: float = 30) -> None:
        self.host.wait("curl --fail http://127.0.0.1:9718/readyz", timeout)

    def pid(self) -> str | None:
        """Of the daemon, which is the oldest of the processes that have its command line."""
        find = "pgrep --oldest --full '^/opt/evrouter/bin/python .*evrouter run$'"
        return self.host.attempt(find).stdout.strip() or None

    def ask(self, command: str) -> dict:
        return json.loads(self.host.run(f"condor_ce_evrouter {command} --json"))

    def metric(self, name: str) -> float:
        """`name` has its labels, as they are scraped."""
        lines = self.host.run("curl --fail http://127.0.0.1:9718/metrics").splitlines()
        return float(dict(line.rsplit(" ", 1) for line in lines)[name])

    def health(self) -> str:
        return self.follow("Monitor it")

    def log(self) -> str:
        if self.manager == "systemd":
            return self.host.run("journalctl -u evrouter-ce")
        return self.host.run("cat /var/log/condor-ce/JobRouterLog*")

    def configure(self, settings: str) -> None:
        self.host.write("/etc/condor-ce/config.d/70-test.conf", settings)
        self.host.run("condor_ce_reconfig")

    def restart(self) -> None:
        self.host.run("systemctl restart condor-ce")
        self.host.wait_for_ce()
        self.wait_ready()
