"""Both packages are installed, upgraded and removed under a live systemd, with no network.

The site has rpm, but its database knows none of Debian's packages, hence --nodeps.
"""

import re
import shlex
import subprocess

import click
import pytest

from evrouter.cli.main import main
from tests.site.ce import STOCK_ROUTER, Ce
from tests.support.manual import commands

GUIDE = commands("install.md")
INSTALL = {"deb": GUIDE["1. Install the package"][1], "rpm": "rpm -U --nodeps ./evrouter-*.rpm"}
REMOVE = {"deb": GUIDE["Remove"][0], "rpm": "rpm -e evrouter"}
EVERY_FILE = "find / -xdev -regex '/\\(opt\\|usr\\|etc/systemd\\)/.*evrouter.*'"
WHAT_RUNS = f"""
    {STOCK_ROUTER}
    find /etc/condor* /usr/share/condor* -type f -exec md5sum {{}} +
    systemctl list-units --plain --no-legend 'evrouter*'
    find /etc/systemd -name 'evrouter*'
"""
EL9_GLIBC = (2, 34)


@pytest.fixture(scope="module")
def newer(build, for_the_site):
    return build(*for_the_site, "RELEASE=2")


@pytest.fixture(params=INSTALL)
def kind(request):
    return request.param


@pytest.fixture
def host(boot, newer):
    with boot("condor", newer=newer) as host:
        yield host


def test_installing_changes_no_router_and_removing_leaves_nothing(host, kind):
    before = host.run(WHAT_RUNS)
    host.run(INSTALL[kind])
    assert host.run(WHAT_RUNS) == before
    assert "version" in host.run("PYTHONPATH=/usr/lib/python3/dist-packages evrouter --version")
    host.run("/opt/evrouter/bin/python -c 'from evrouter import hooklib'", "factory")
    assert not host.run("find /opt/evrouter /usr/share/evrouter ! -type l -perm /022")
    assert not host.run("find /opt/evrouter /usr/share/evrouter ! -perm -004 -o ! -user root")

    host.run(REMOVE[kind])
    assert host.run(WHAT_RUNS) == before
    assert host.run(EVERY_FILE) == ""


def test_an_upgrade_restarts_the_service_and_removal_stops_it(host, kind):
    ce = Ce(host, "condor", "systemd")
    host.run(INSTALL[kind])
    ce.swap()
    pid, pilot = ce.pid(), ce.factory.submit()
    pilot.wait_running()

    host.run("rm evrouter*.{deb,rpm} && cp /srv/newer/* .")
    host.run(INSTALL[kind])
    ce.wait_ready()
    assert ce.pid() != pid
    assert host.run("systemctl is-enabled evrouter-ce") == "enabled"
    assert not host.succeeds("systemctl is-active evrouter")
    host.run("test -d /opt/evrouter/lib/*/site-packages/htcondor2/dags/__pycache__")
    pilot.finish()

    host.run(REMOVE[kind])
    assert ce.pid() is None
    assert host.run(EVERY_FILE) == ""
    host.run("test -d /var/lib/evrouter-ce")


def test_every_command_has_a_man_page_and_completion(host):
    host.run(INSTALL["deb"])
    names = main.list_commands(click.Context(main))
    for page in ("evrouter", "condor_ce_evrouter", *(f"evrouter-{name}" for name in names)):
        shown = host.attempt(f"man --warnings {page}")
        assert ("SYNOPSIS" in shown.stdout, shown.stderr) == (True, "")
    for program in ("evrouter", "condor_ce_evrouter"):
        in_bash = f"""
            set +e; . /usr/share/bash-completion/bash_completion; _completion_loader {program}
            COMP_WORDS=({program} '') COMP_CWORD=1
            $(complete -p {program} | grep -o '_[a-z_]*completion') {program}
            echo "${{COMPREPLY[@]}}"
        """
        assert host.run(in_bash).split() == names
        assert host.run(f"fish -c 'complete -C \"{program} stat\"'").startswith("status")
        host.run(f"zsh -c 'autoload compinit; compinit; (( $+_comps[{program}] ))'")


def test_the_manuals_links_lead_to_installed_files(host):
    host.run(INSTALL["deb"])
    folder = "/usr/share/doc/evrouter/docs"
    links = set(re.findall(r"\]\((?!https?:)([^)#]+)", host.run(f"cat {folder}/*.md")))
    assert "runbook.md" in links
    assert [link for link in links if not host.succeeds(f"test -e {folder}/{link}")] == []


def test_the_default_rpm_fits_enterprise_linux_9(build, tmp_path):
    def output_of(script):
        return subprocess.check_output(script, shell=True, cwd=tmp_path, text=True)

    [package] = build().glob("*.rpm")
    requires = output_of(f"rpm -qp --requires {package}").split()
    assert {"python3.12", "libpcre2-8.so.0()(64bit)"} <= set(requires)
    assert ".so" not in output_of(f"rpm -qp --provides {package}")

    output_of(f"rpm2archive - < {package} | tar xz")
    assert str((tmp_path / "opt/evrouter/bin/python").readlink()) == "/usr/bin/python3.12"
    modules = [path.name for path in tmp_path.rglob("*.cpython-*.so")]
    assert modules
    assert [name for name in modules if ".cpython-312-" not in name] == []
    files = [path for path in tmp_path.rglob("*") if not path.is_symlink() and path.is_file()]
    binaries = [str(path) for path in files if path.read_bytes().startswith(b"\x7fELF")]
    needs = output_of(f"readelf --version-info {shlex.join(binaries)}")
    glibc = {tuple(map(int, pair)) for pair in re.findall(r"Name: GLIBC_(\d+)\.(\d+)", needs)}
    assert max(glibc) <= EL9_GLIBC
