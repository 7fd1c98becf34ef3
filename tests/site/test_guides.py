"""The install guide and the migration guide, on the site's HTCondor pool."""

import pytest

from tests.harness import wait_until
from tests.site.ce import MANAGERS, STOCK_ROUTER
from tests.support.manual import commands

INSTALL, MIGRATION = commands("install.md"), commands("migration.md")
SWAP = {"systemd": "Swap", "condor_master": "Or keep it under condor_master"}
USER = "factory"


def follow(host, blocks, user="root"):
    return "\n".join(host.run(block, user) for block in blocks)


@pytest.fixture
def host(boot):
    with boot("condor") as host:
        host.run("systemctl disable --now condor-ce")
        host.run(INSTALL["1. Install the package"][1])
        follow(host, INSTALL["2. Configure the schedd"])
        follow(host, INSTALL["3. Write a route"])
        yield host


def test_from_nothing_to_two_routers_and_back(host):
    follow(host, INSTALL["4. Start the service"])
    assert "Hello" in follow(host, INSTALL["5. Route a job"], USER)
    assert "Normal termination (return value 0)" in host.run("cat hello.log", USER)

    host.run("sed -i 's/  UNIVERSE/  MaxJobs = 77\\n&/' /etc/condor/config.d/60-routes.conf")
    assert "Hello" in follow(host, INSTALL["Change a route"])
    host.wait("evrouter status | grep /77", 15)

    follow(host, INSTALL["Several routers on one host"])
    host.wait("evrouter --local-name second status | grep Large")

    follow(host, INSTALL["Remove"])
    assert not host.succeeds("pgrep --full ^/opt/evrouter")
    assert host.run("find /etc/systemd -name 'evrouter*'") == ""


@pytest.mark.parametrize("manager", MANAGERS)
def test_a_swap_and_a_roll_back_while_a_job_runs(host, manager):
    with_stock = "DAEMON_LIST = $(DAEMON_LIST) JOB_ROUTER"
    host.write("/etc/condor/config.d/61-stock.conf", with_stock)
    host.run("condor_reconfig")
    host.write("wait.sh", "#!/bin/sh\nuntil [ -e /srv/pilots/stop ]; do sleep 1; done", USER)
    job = "executable=wait.sh requirements=false MY.WantHello=true log=log"
    host.run(f"chmod +x wait.sh && condor_submit {job} /dev/null -queue 1", USER)
    host.wait("condor_q 1.0 -af JobStatus | grep -x 2")

    follow(host, MIGRATION[SWAP[manager]])
    host.wait("evrouter jobs | grep '^1.0 '", 30)
    assert not host.succeeds(STOCK_ROUTER)

    follow(host, MIGRATION[f"From {manager}"])
    host.wait(STOCK_ROUTER, 30)
    assert not host.succeeds("pgrep --full ^/opt/evrouter")
    host.run("touch /srv/pilots/stop")
    host.run("condor_wait -wait 60 log", USER)
    starts = """condor_history -constraint 'RoutedFromJobId == "1.0"' -af NumJobStarts"""
    assert wait_until(lambda: host.run(starts)) == "1"
