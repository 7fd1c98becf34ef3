"""The units, and the daemon's half of the notification protocol."""

import configparser
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.routing import ROUTES, copy_of, job, route

FOLDER = Path(__file__).parents[2] / "deploy/systemd"
UNITS = ("evrouter.service", "evrouter@.service", "evrouter-ce.service")
INSTALLED = "/opt/evrouter/bin/evrouter"
PROGRAM = str(Path(sys.executable).with_name("evrouter"))

# What the daemon and its hooks need, and the settings that systemd.exec(5) says would deny it.
DENIED_BY = {
    "sudo": """
        NoNewPrivileges DynamicUser LockPersonality MemoryDenyWriteExecute PrivateDevices
        ProtectClock ProtectHostname ProtectKernelLogs ProtectKernelModules ProtectKernelTunables
        RestrictAddressFamilies RestrictNamespaces RestrictRealtime RestrictSUIDSGID
        SystemCallArchitectures SystemCallFilter SystemCallLog CapabilityBoundingSet SecureBits
    """,
    "writing in job folders and shared logs": """
        ProtectHome ReadOnlyPaths InaccessiblePaths TemporaryFileSystem RootDirectory RootImage
    """,
    "the schedd's FS authentication": "PrivateTmp",
    "becoming a job's owner": "User PrivateUsers",
    "uploads and booting machines": "PrivateNetwork IPAddressDeny RuntimeMaxSec MemoryMax",
}


def service_section(unit):
    parser = configparser.ConfigParser(interpolation=None)
    parser.optionxform = str
    parser.read_string((FOLDER / unit).read_text())
    return dict(parser["Service"])


class Manager:
    """The socket on which systemd would listen."""

    def __init__(self, address):
        self.env = {"NOTIFY_SOCKET": address}
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(address.replace("@", "\0"))

    def expect(self, name):
        """The next message that has this assignment."""
        self.socket.settimeout(30)
        for _ in range(60):
            lines = self.socket.recv(65536).decode().splitlines()
            if name in (message := dict(line.split("=", 1) for line in lines)):
                return message
        pytest.fail(f"no {name} message came")

    def expect_status(self, text):
        assert any(text in self.expect("WATCHDOG")["STATUS"] for _ in range(60))


@pytest.fixture
def manager(tmp_path, request):
    manager = Manager(getattr(request, "param", "") + str(tmp_path / "notify"))
    with manager.socket:
        yield manager


@pytest.mark.parametrize("unit", UNITS)
def test_systemd_accepts_the_unit(unit, tmp_path):
    text = re.sub(r"/opt/evrouter/bin/\w+", PROGRAM, (FOLDER / unit).read_text())
    (tmp_path / unit).write_text(text)
    instance = tmp_path / unit.replace("@", "@ce")
    done = subprocess.run(["systemd-analyze", "verify", instance], capture_output=True, text=True)
    # An unknown setting is only a warning. Those about the host's own units are not ours.
    complaints = [line for line in done.stderr.splitlines() if "evrouter" in line]
    assert (done.returncode, complaints) == (0, [])


@pytest.mark.parametrize("unit", UNITS)
def test_the_unit_denies_nothing_that_hooks_or_users_need(unit):
    settings = service_section(unit)
    for need, names in DENIED_BY.items():
        assert not settings.keys() & names.split(), need
    # "strict" would make /var and /home read-only, and "full" /etc.
    assert settings["ProtectSystem"] == "yes"
    assert int(settings["StateDirectoryMode"], 8) & 0o007 == 0o005
    assert (settings["KillMode"], settings["OOMPolicy"]) == ("mixed", "continue")


def test_the_services_differ_only_in_names():
    plain, template, on_a_ce = map(service_section, UNITS)
    assert template["StateDirectory"] == "evrouter-%i"
    unnamed = {k: v.replace(" --local-name %i", "").replace("-%i", "") for k, v in template.items()}
    assert unnamed == plain
    # A CE that ran `evrouter@ce` keeps its state.
    assert on_a_ce["StateDirectory"] == "evrouter-ce"
    assert {k: re.sub("condor_ce_|-ce", "", v) for k, v in on_a_ce.items()} == plain


def test_the_templates_command_runs_a_second_router(make_pool, start_router):
    own = "ce.JOB_ROUTER_NAME = second\nce.JOB_ROUTER_ROUTE_NAMES = other\n"
    pool = make_pool(route("other") + "JOB_ROUTER_ROUTE_NAMES =\n" + ROUTES + own)
    command = service_section("evrouter@.service")["ExecStart"].replace("%i", "ce")
    program = pool.script("instance", f"exec {command.replace(INSTALLED, shlex.quote(PROGRAM))}")
    start_router(pool)
    start_router(pool, program=program, env={"STATE_DIRECTORY": str(pool.dir / "evrouter-ce")})
    for want, name in (("wait", "jobrouter"), ("other", "second")):
        [original] = pool.submit(job(want))
        assert pool.job(copy_of(pool, original))["RoutedBy"] == name


@pytest.mark.parametrize("manager", ["", "@"], ids=["path", "abstract"], indirect=True)
def test_systemd_hears_of_start_reload_and_stop(manager, make_pool, start_router):
    pool = make_pool(ROUTES)
    router = start_router(pool, env=manager.env)
    assert manager.expect("READY")["READY"] == "1"
    assert manager.expect("WATCHDOG")["WATCHDOG"] == "1"

    for change, accepted in ((route("new"), 1), (route("broken", "NO SUCH COMMAND"), 0)):
        pool.configure(change)
        reload = service_section("evrouter.service")["ExecReload"]
        pool.run(*reload.replace("$MAINPID", str(router.pid)).split())
        assert int(manager.expect("RELOADING")["MONOTONIC_USEC"]) > 0
        manager.expect("READY")
        assert router.metric("evrouter_config_last_reload_successful") == accepted

    router.process.terminate()
    assert manager.expect("STOPPING")["STOPPING"] == "1"
    assert router.wait() == 0


def test_the_watchdog_is_fed_while_the_schedd_is_stopped(manager, make_pool, start_router):
    pool = make_pool(ROUTES + "EVROUTER_RESYNC_INTERVAL = 0.5")
    router = start_router(pool, env=manager.env)
    pool.stop_schedd()
    manager.expect_status("schedd1: ")
    manager.expect_status("schedd1: ")
    assert router.metric("evrouter_schedd_up") == 0
    pool.start_schedd()
    manager.expect_status("following 0 pairs")


def test_a_start_before_the_schedds_does_not_time_out(manager, make_pool, start_router):
    pool = make_pool(ROUTES)
    pool.stop_schedd()
    router = start_router(pool, env=manager.env, wait=False)
    manager.expect("READY")
    manager.expect_status("schedd1: ")
    assert router.get("/readyz").status == 503
    pool.start_schedd()
    router.wait_ready()


def test_the_ces_command_says_when_there_is_no_ce(tmp_path):
    script = (FOLDER.parent / "packages/condor_ce_evrouter").read_text()
    without_ce = script.replace("/usr/share/condor-ce", str(tmp_path))
    done = subprocess.run(["sh", "-c", without_ce], capture_output=True, text=True)
    assert (done.returncode, "HTCondor-CE is not installed" in done.stderr) == (1, True)
