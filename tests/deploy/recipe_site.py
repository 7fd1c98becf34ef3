"""A pool on which recipes are installed by the commands in docs/recipes.md."""

import re
import shlex
import sys
import textwrap
import time
from pathlib import Path

from tests.harness import Pool, wait_until
from tests.harness.router import free_address
from tests.support.routing import IMPERSONATE, finished

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "deploy/recipes"
RECIPES = sorted(path.stem for path in FOLDER.glob("*.conf") if ".startd" not in path.name)
MANUAL = (ROOT / "docs/recipes.md").read_text()
EXAMPLES = [textwrap.dedent(text).strip() for text in re.findall(r"\n\n((?:    .*\n+)+)", MANUAL)]
EVROUTER = Path(sys.executable).with_name("evrouter")
# Shorter waits, and a job's rank decides. Every limit stays at HTCondor's default.
POOL = """
NEGOTIATOR_PRE_JOB_RANK = 0
PERIODIC_EXPR_INTERVAL = 1
SCHEDD_INTERVAL = 2
EVROUTER_COOL_DOWN = 0.1
include ifexist : $(LOCAL_DIR)/only-$(LOCALNAME).conf
"""
# A slot that is used again would take a job whatever its rank.
NEW_SLOT_FOR_EACH_JOB = "CLAIM_WORKLIFE = 0\n"
SECOND_POOL = POOL + IMPERSONATE + "InSecondPool = true\nSTARTD_ATTRS = InSecondPool\n"


def example(containing):
    """The first block of the manual that has this text."""
    return next(text for text in EXAMPLES if containing in text)


def home_pool(condor, config=""):
    """Of its two machines, only node2 has scratch space and FPGAs."""
    pool = Pool(condor, POOL + config, startds=2)
    (pool.dir / "only-node2.conf").write_text(
        (FOLDER / "machine-properties.startd.conf").read_text()
    )
    return pool


class Site:
    """Plays the administrator, and systemd."""

    def __init__(self, pool, start_router):
        self.pool, self.routers, self._start_router = pool, {}, start_router
        self._overflow_address = free_address()
        self.names = {
            "alice": pool.users[0],
            "127.0.0.1:9720": self._overflow_address,
            ".example.org": "",
        }

    @property
    def router(self):
        return self.routers["evrouter"]

    def install(self, *recipes, edits=None):
        self.copy(*recipes, edits=edits)
        if "overflow" in recipes:
            self.follow(example("evrouter@overflow"))
        if recipes != ("overflow",):
            self.load()

    def load(self):
        """The service is started only now, so that no job meets it before it has the routes."""
        self.follow(example("evrouter check && condor_reconfig"))
        self._systemctl("start", "evrouter")

    def copy(self, *recipes, edits=None):
        for name in recipes:
            self.follow(example(f"install -m 644 /usr/share/evrouter/recipes/{name}.conf"))
        files = {path: path.read_text() for path in self._installed()}
        assert all(old in "".join(files.values()) for old in edits or ())
        for path, text in files.items():
            path.write_text(self.with_own_names(text, edits))

    def write(self, name, text):
        (self.pool.dir / f"config.d/60-{name}.conf").write_text(self.with_own_names(text) + "\n")

    def with_own_names(self, text, edits=None):
        for old, new in ((edits or {}) | self.names).items():
            text = text.replace(old, new)
        return text

    def follow(self, commands):
        """Run a block of the manual. Every command must succeed."""
        commands = commands.replace("/usr/share/evrouter", str(ROOT / "deploy"))
        for line in commands.replace("/etc/condor", str(self.pool.dir)).splitlines():
            words = shlex.split(line)
            while words:
                end = words.index("&&") if "&&" in words else len(words)
                self._run(*words[:end])
                words = words[end + 1 :]

    def clear(self):
        self.pool.run("condor_rm", "-all", check=False)
        wait_until(lambda: not self.pool.jobs(), 60)
        for path in self._installed():
            path.unlink()
        self._run("condor_reconfig")

    def _installed(self):
        return sorted(self.pool.dir.glob("config.d/60-*"))

    def _run(self, program, *args):
        if program == "systemctl":
            self._systemctl(args[0], args[-1])
        elif program == "condor_reconfig":
            stamp = str(time.time_ns())
            self.pool.configure(f"RECIPE_STAMP = {stamp}")
            self.pool.run(program, *args)
            ask = ("condor_config_val", "-schedd", "RECIPE_STAMP")
            wait_until(lambda: stamp in self.pool.run(*ask, check=False).stdout)
        else:
            program = EVROUTER if program == "evrouter" else program
            self.pool.run(program, *args)

    def _systemctl(self, verb, unit):
        assert verb in ("enable", "start", "stop")
        if verb == "stop":
            self.routers[unit].stop()
        elif unit == "evrouter":
            self.routers[unit] = self._start_router(self.pool)
        else:
            name = unit.removeprefix("evrouter@")
            program = self.pool.script(name, f'exec {EVROUTER} --local-name {name} "$@"')
            router = self.routers[unit] = self._start_router(self.pool, wait=False, program=program)
            router.address = self._overflow_address
            router.wait_ready()


def description(prefers, extra="", seconds=0):
    return f"""
executable = /bin/sleep
arguments = {seconds}
transfer_executable = false
rank = Machine == "{prefers}"
{extra}
"""


def submit(pool, prefers, extra="", user=None, seconds=0):
    [job] = pool.submit(description(prefers, extra, seconds), user)
    return job


def submit_for(pool, machine, extra="", user=None):
    return submit(pool, machine, f'requirements = Machine == "{machine}"\n{extra}', user)


def placed(pool, job):
    """The rule that took the job, and the machine on which it, or its copy, ran to its end."""
    ad = finished(pool, job)
    assert (ad["JobStatus"], ad["ExitCode"]) == (4, 0)
    ran = finished(pool, ad["RoutedToJobId"]) if "RoutedToJobId" in ad else ad
    return ad.get("EvrouterEditedBy"), ran["LastRemoteHost"].partition("@")[2]
