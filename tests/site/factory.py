"""A pilot factory: a client of the CE that has only a SciToken and a proxy."""

import itertools

from tests.site.host import Host

_CLIENT = """
export CONDOR_CONFIG=/etc/condor-ce/condor_config
export BEARER_TOKEN_FILE=~/{ce}.token X509_USER_PROXY=~/proxy
export _condor_SEC_CLIENT_AUTHENTICATION_METHODS=SCITOKENS
"""
_DESCRIPTION = """
executable = /srv/inside/pilot.sh
arguments = {name}
output = out
error = err
log = log
transfer_input_files = input
transfer_output_files = result
should_transfer_files = yes
environment = "FROM_FACTORY=yes"
x509userproxy = /home/factory/proxy
MY.Pilot = "{name}"
{more}
queue
"""
_RENEWAL = """
import htcondor2
schedd = htcondor2.Collector("{ce}:9619").locate(htcondor2.DaemonType.Schedd, "{ce}")
htcondor2.Schedd(schedd).refreshGSIProxy(*map(int, "{job}".split(".")), "proxy", -1)
"""
# The CE learns of each change in Slurm's queue up to a minute late.
_PATIENCE = 180
_NUMBERS = itertools.count(1)


class Factory:
    def __init__(self, host: Host, ce: str = "ce.site.test") -> None:
        self.host, self.ce = host, ce
        token = host.run(f"/srv/inside/issuer.py {ce}:9619")
        self.run(f"umask 077 && echo {token} > {ce}.token")
        self.make_proxy(hours=12)

    def run(self, script: str) -> str:
        return self.host.run(_CLIENT.format(ce=self.ce) + script, "factory")

    def make_proxy(self, hours: int) -> str:
        """Returns its expiry, as a pilot reports it."""
        return self.run(f"""
            voms-proxy-fake -q -rfc -bits 2048 -hours {hours} -out proxy \
                -cert user.pem -key user.key
            openssl x509 -noout -enddate -in proxy
        """)

    def submit(self, more: str = "") -> "Pilot":
        name = f"pilot{next(_NUMBERS)}"
        self.run(f"mkdir {name} && echo {name} > {name}/input")
        self.host.write(f"{name}/submit", _DESCRIPTION.format(name=name, more=more), "factory")
        submit = f"condor_submit -terse -remote {self.ce} -pool {self.ce}:9619 submit"
        return Pilot(self, name, self.run(f"cd {name} && {submit}").split()[0])


class Pilot:
    """It runs until `finish`, and meanwhile reports in files under /srv/pilots."""

    def __init__(self, factory: Factory, name: str, job: str) -> None:
        self._factory, self._host = factory, factory.host
        self.name, self.job = name, job
        self.reports = f"/srv/pilots/{name}"

    def attribute(self, name: str) -> str:
        return self._host.run(f"condor_ce_q {self.job} -af {name}")

    def wait_for(self, constraint: str) -> None:
        self._host.wait(f"condor_ce_q {self.job} -af '{constraint}' | grep -x true", _PATIENCE)

    def wait_running(self) -> None:
        self.wait_for("JobStatus == 2")
        self._host.wait(f"test -s {self.reports}.starts")

    def environment(self) -> dict[str, str]:
        self._host.wait(f"test -s {self.reports}.starts", _PATIENCE)
        lines = self._host.run(f"cat {self.reports}.environment").splitlines()
        return dict(line.split("=", 1) for line in lines if "=" in line)

    def renew_proxy(self) -> str:
        """Send the CE a newer proxy, as a factory's gridmanager does, and return its expiry."""
        expiry, ce = self._factory.make_proxy(hours=24), self._factory.ce
        self._factory.run(f"python3 -c '{_RENEWAL.format(ce=ce, job=self.job)}'")
        return expiry

    def finish(self) -> None:
        """Let it end, fetch its output as a factory does, and check that it ran exactly once."""
        self._host.run(f"touch {self.reports}.stop")
        self.wait_for("JobStatus == 4")
        assert self.attribute("ExitCode") == "0"
        ce = self._factory.ce
        self._factory.run(f"condor_transfer_data -name {ce} -pool {ce}:9619 {self.job}")
        assert self._factory.run(f"cat {self.name}/result") == f"{self.name} was read"
        assert self._host.run(f"cat {self.reports}.starts") == "started as pilot"
