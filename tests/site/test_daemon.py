"""The daemon's life on a CE in front of HTCondor, under systemd and under condor_master."""

import functools
import time
from contextlib import ExitStack

import pytest
import yaml

from tests.harness import wait_until
from tests.site.ce import MANAGERS, Ce, on_one_site
from tests.site.factory import Factory

UNDER = {manager: on_one_site(manager, manager) for manager in MANAGERS}
OFF_AND_ON = {
    "systemd": ("systemctl stop evrouter-ce", "systemctl start evrouter-ce"),
    "condor_master": ("condor_ce_off -daemon job_router", "condor_ce_on -daemon job_router"),
}
HAS_ITS_AD = "condor_ce_status -any -af EvrouterVersion | grep -v undefined"
NOTHING_IS_LEFT = "! pgrep --full '^/opt/evrouter/bin/python'"
# In place of the unit's 120 s, and the master's hour.
HUNG_AFTER = 20
# In Python, as a shell would unblock the signals itself.
HOOK = r"""#!/opt/evrouter/bin/python
import re, sys
print(sys.stdin.read().partition("\n------\n")[2].strip())
blocked = re.search(r"SigBlk:\s*(\w+)", open("/proc/self/status").read())[1]
print(f'BlockedSignals = "{blocked}"')
"""
HARDENED = """
use security:strong
SEC_DEFAULT_AUTHENTICATION_METHODS = FS IDTOKENS
ALLOW_WRITE = condor@* root@*
QUEUE_SUPER_USERS = root condor
"""
REFUSING = """
SUBMIT_REQUIREMENT_NAMES = Closed
SUBMIT_REQUIREMENT_Closed = false
SUBMIT_REQUIREMENT_Closed_REASON = "closed for maintenance"
"""


@pytest.fixture(scope="module")
def swapped(boot):
    """Gives the CE of a manager, which is booted when it is first needed."""
    with ExitStack() as stack:

        @functools.cache
        def of(manager):
            ce = Ce(stack.enter_context(boot("condor")), "condor", manager)
            ce.prepare()
            ce.swap()
            return ce

        yield of


@pytest.fixture(params=UNDER.values())
def ce(request, swapped):
    ce = swapped(request.param)
    yield ce
    assert "Traceback" not in ce.log()


def configure_batch(ce, settings):
    ce.host.write("/etc/condor/config.d/70-test.conf", settings)
    ce.host.run("condor_reconfig")


def test_the_sample_prometheus_target_answers(ce):
    sample = yaml.safe_load(ce.host.run("cat /usr/share/evrouter/prometheus/prometheus.yml"))
    [target] = sample["scrape_configs"][0]["static_configs"][0]["targets"]
    assert 'route="Condor_Pool"' in ce.host.run(f"curl --fail http://{target}/metrics")


def test_a_user_can_ask_it(ce):
    assert "Condor_Pool" in ce.host.run("condor_ce_evrouter status", "factory")


def test_the_log_is_where_the_page_says(ce):
    pilot = ce.factory.submit()
    pilot.finish()
    assert pilot.job in ce.log()


def test_off_and_on_leave_a_pilot_running(ce):
    pilot = ce.factory.submit()
    pilot.wait_running()
    off, on = OFF_AND_ON[ce.manager]
    ce.host.run(off)
    ce.host.wait(NOTHING_IS_LEFT, 15)
    ce.host.run(on)
    ce.wait_ready()
    pilot.finish()


def test_a_hook_runs_with_no_signal_blocked(ce):
    hook = "/usr/local/bin/translate"
    ce.host.write(hook, HOOK)
    ce.host.run(f"chmod 755 {hook}")
    ce.configure(f"SITE_HOOK_TRANSLATE_JOB = {hook}")
    wait_until(lambda: ce.ask("status")["hooks"], 15)
    pilot = ce.factory.submit('MY.HookKeyword = "SITE"')
    pilot.wait_running()
    copy = pilot.attribute("RoutedToJobId")
    assert ce.host.run(f"condor_q {copy} -af BlockedSignals") == "0" * 16
    pilot.finish()


@pytest.mark.parametrize(("tool", "schedd"), [("condor_ce", "schedd1"), ("condor", "schedd2")])
def test_a_stopped_schedd_is_noticed_within_30_seconds(ce, tool, schedd):
    up = f'evrouter_schedd_up{{schedd="{schedd}"}}'
    wait_until(lambda: ce.metric(up) == 1)
    ce.host.run(f"{tool}_off -fast -daemon schedd")
    try:
        wait_until(lambda: ce.metric(up) == 0, 30)
        assert schedd in ce.health()
    finally:
        ce.host.run(f"{tool}_on -daemon schedd")
    wait_until(lambda: ce.health() == "ok", 60)


def test_its_ad_is_back_at_once_after_a_restart(ce):
    ce.host.wait(HAS_ITS_AD, 10)
    master_log = "grep -c 'Started .*condor_collector' /var/log/condor-ce/MasterLog"
    before = ce.host.run(master_log)
    ce.host.run("condor_ce_restart")
    wait_until(lambda: ce.host.run(master_log) != before, 90)
    ce.host.wait_for_ce()
    ce.host.wait(HAS_ITS_AD, 15)
    ce.wait_ready()


def test_it_stops_and_starts_with_the_ce(ce):
    ce.host.run("systemctl stop condor-ce")
    ce.host.wait(NOTHING_IS_LEFT, 15)
    ce.host.run("systemctl start condor-ce")
    ce.host.wait_for_ce()
    ce.wait_ready()
    ce.host.wait(HAS_ITS_AD, 15)


def test_a_restart_of_the_ce_gives_pilots_its_new_environment_and_name(ce):
    ce.host.run("""
        cp /etc/sysconfig/condor-ce sysconfig.before
        echo 'export SITE_SCRATCH=/scratch/new CONDORCE_HOSTNAME=gate.site.test' \
            >> /etc/sysconfig/condor-ce
    """)
    try:
        ce.restart()
        pilot = Factory(ce.host, "gate.site.test").submit()
        environment = pilot.environment()
        assert environment["PILOT_SCRATCH"] == "/scratch/new"
        assert environment["CONDORCE_COLLECTOR_HOST"] == "gate.site.test:9619"
        pilot.finish()
    finally:
        ce.host.run("mv sysconfig.before /etc/sysconfig/condor-ce")
        ce.restart()


def test_a_hardened_batch_schedd_takes_pilots(ce):
    configure_batch(ce, HARDENED)
    ce.host.run("systemctl restart condor")
    ce.host.wait("condor_q")
    own_submit = "runuser -u pilot -- condor_submit executable=/bin/true /dev/null -queue 1"
    assert not ce.host.succeeds(f"cd /tmp && {own_submit}")
    ce.host.run("condor_ce_evrouter check")
    ce.factory.submit().finish()


def test_a_batch_schedd_that_refuses_every_pilot_shows(ce):
    configure_batch(ce, REFUSING)
    try:
        pilots = [ce.factory.submit() for _ in range(3)]
        wait_until(lambda: "closed for maintenance" in ce.health(), 120)
        ce.host.wait(f"condor_ce_evrouter explain {pilots[0].job} | grep 'closed for maintenance'")
    finally:
        configure_batch(ce, "")
    for pilot in pilots:
        pilot.finish()
    assert ce.health() == "ok"


def test_a_killed_daemon_is_started_again(ce):
    pilot = ce.factory.submit()
    pilot.wait_running()
    ce.host.run(f"kill -KILL {ce.pid()}")
    ce.wait_ready(60)
    pilot.finish()


@pytest.mark.parametrize("ce", [UNDER["systemd"]], indirect=True)
def test_the_watchdog_restarts_only_a_daemon_that_hangs(ce):
    folder = "/etc/systemd/system/evrouter-ce.service.d"
    ce.host.run(f"mkdir {folder}")
    ce.host.write(f"{folder}/test.conf", f"[Service]\nWatchdogSec={HUNG_AFTER}")
    ce.host.run("systemctl daemon-reload && systemctl restart evrouter-ce")
    pid, pilot = ce.pid(), ce.factory.submit()
    time.sleep(2 * HUNG_AFTER)
    assert ce.pid() == pid

    ce.host.run(f"kill -STOP {pid}")
    ce.host.wait(f"! test -e /proc/{pid}", 2 * HUNG_AFTER)
    ce.wait_ready(60)
    assert "Watchdog timeout" in ce.log()
    pilot.finish()


@pytest.mark.parametrize("ce", [UNDER["condor_master"]], indirect=True)
def test_the_master_never_takes_it_for_hung(ce):
    ce.configure(f"JOB_ROUTER_NOT_RESPONDING_TIMEOUT = {HUNG_AFTER}")
    ce.restart()
    pid = ce.pid()
    time.sleep(3 * HUNG_AFTER)
    assert ce.pid() == pid


@pytest.mark.parametrize("ce", [UNDER["condor_master"]], indirect=True)
def test_job_router_log_rotates_and_the_stock_router_can_use_it(ce):
    log = "/var/log/condor-ce/JobRouterLog"
    ce.host.run(f"rm -f {log}.old")
    ce.configure("MAX_JOB_ROUTER_LOG = 100")
    ce.restart()
    ce.host.wait(f"test -s {log}.old -a -e {log}", 20)
    ce.configure("")
    ce.roll_back()
    ce.host.wait(f"grep 'STARTING UP' {log}", 20)
    ce.swap()
