"""Each recipe in deploy/recipes, on a pool with the machines node1 and node2.

A job that a recipe should pin ranks the other machine first. One that it should leave alone
insists on a machine, so that a pin would strand it.
"""

import time
from pathlib import Path

import pytest

from evrouter.config.load import load_config
from evrouter.routes.lint.whole_table import lint
from tests.harness import Pool, wait_until
from tests.support.routing import IMPERSONATE, copy_of, finished, wait_for

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "deploy/recipes"
RECIPES = sorted(path.stem for path in FOLDER.glob("*.conf") if ".startd" not in path.name)
POOL = """
NEGOTIATOR_PRE_JOB_RANK = 0
CLAIM_WORKLIFE = 0
PERIODIC_EXPR_INTERVAL = 1
JOB_ROUTER_POLLING_PERIOD = 0.5
EVROUTER_COOL_DOWN = 0.1
include ifexist : $(LOCAL_DIR)/only-$(LOCALNAME).conf
"""


@pytest.fixture(scope="module")
def shared_pool(condor):
    pool = Pool(condor, POOL, startds=2)
    (pool.dir / "only-node2.conf").write_text(recipe("machine-properties.startd"))
    with pool:
        yield pool


@pytest.fixture
def install(shared_pool, start_router):
    """Put a recipe in force, with the pool's names for the example ones."""

    def install(name, renamed=None):
        text = recipe(name)
        for example, real in ((renamed or {}) | {".example.org": ""}).items():
            assert example in text or example == ".example.org"
            text = text.replace(example, real)
        stamp = str(time.time_ns())
        (shared_pool.dir / "config.d/60-recipe").write_text(f"{text}\nRECIPE_STAMP = {stamp}\n")
        shared_pool.run("condor_reconfig", "-schedd")
        ask = ("condor_config_val", "-schedd", "RECIPE_STAMP")
        wait_until(lambda: stamp in shared_pool.run(*ask, check=False).stdout)
        return shared_pool, start_router(shared_pool)

    yield install
    shared_pool.run("condor_rm", "-all", check=False)


def recipe(name):
    return (FOLDER / f"{name}.conf").read_text()


def submit(pool, prefers, extra="", user=None, seconds=0):
    [job] = pool.submit(
        f"""
        executable = /bin/sleep
        arguments = {seconds}
        transfer_executable = false
        rank = Machine == "{prefers}"
        {extra}
        """,
        user,
    )
    return job


def submit_for(pool, machine, extra="", user=None):
    return submit(pool, machine, f'requirements = Machine == "{machine}"\n{extra}', user)


def placed(pool, job):
    """The rule that took the job, and the machine on which it ran to its end."""
    ad = finished(pool, job)
    assert (ad["JobStatus"], ad["ExitCode"]) == (4, 0)
    return ad.get("Placement"), ad["LastRemoteHost"].partition("@")[2]


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_is_quiet_under_lint_and_documented(name, condor, monkeypatch):
    monkeypatch.setenv("PATH", str(condor / "bin"), prepend=":")
    monkeypatch.setenv("CONDOR_CONFIG", str(FOLDER / f"{name}.conf"))
    assert lint(load_config()) == []
    assert f"(../deploy/recipes/{name}.conf)" in (ROOT / "docs/recipes.md").read_text()


def test_the_first_rule_that_matches_wins(install):
    pool, router = install("ordered-rules")
    both = submit(pool, "node2", "request_memory = 32768\nrequest_cpus = 8")
    cores = submit(pool, "node1", "request_cpus = 8")
    neither = submit_for(pool, "node2")
    picky = submit_for(pool, "node1", "request_cpus = 8")
    assert placed(pool, both) == ("BigMemory", "node1")
    assert placed(pool, cores) == ("ManyCores", "node2")
    assert placed(pool, neither) == (None, "node2")
    wait_for(pool, picky, Placement="ManyCores", JobStatus=1, NumJobStarts=0)
    assert router.metric("evrouter_jobs_routed_total") == 3


def test_a_job_waits_for_a_router_that_is_down(install):
    pool, router = install("ordered-rules")
    router.stop()
    pinned, later = submit(pool, "node1", "request_cpus = 8"), submit_for(pool, "node1")
    assert placed(pool, later) == (None, "node1")
    router.start()
    assert placed(pool, pinned) == ("ManyCores", "node2")


@pytest.mark.two_accounts
def test_one_user_is_pinned_and_others_run_anywhere(install, shared_pool):
    alice, bob = shared_pool.users[:2]
    pool, _ = install("pin-user", {"alice": alice})
    pinned = submit(pool, "node1", user=alice)
    others = {machine: submit_for(pool, machine, user=bob) for machine in pool.machines}
    assert placed(pool, pinned) == ("PinUser", "node2")
    for machine, job in others.items():
        assert placed(pool, job) == (None, machine)


def test_jobs_reach_a_property_and_a_custom_resource(install):
    pool, _ = install("machine-properties")
    scratch = submit(pool, "node1", "+WantScratch = true")
    fpga = submit(pool, "node1", "+WantFpga = true")
    both = submit(pool, "node1", "+WantFpga = true\n+WantScratch = true")
    two = submit(pool, "node1", "+WantFpga = true\nrequest_fpgas = 2")
    plain = submit_for(pool, "node1")
    assert placed(pool, scratch) == ("Scratch", "node2")
    for job, count in ((fpga, 1), (both, 1), (two, 2)):
        assert placed(pool, job) == ("Fpga", "node2")
        assert pool.history(job)["FpgasProvisioned"] == count
    assert placed(pool, plain) == (None, "node1")


@pytest.mark.parametrize(
    ("domain", "expected"), [("localhost", ("FromDomain", "node2")), ("other", (None, "node1"))]
)
def test_the_submit_host_or_else_the_domain_chooses(install, domain, expected):
    pool, _ = install("by-origin", {"ap1.example.org": "localhost", "physics.example.org": domain})
    from_here = submit(pool, "node2")
    submit_it = submit if expected[0] else submit_for
    from_elsewhere = submit_it(pool, "node1", '+ScheddHostName = "ap2"')
    assert placed(pool, from_here) == ("FromHost", "node1")
    assert placed(pool, from_elsewhere) == expected


@pytest.mark.parametrize("command", ["condor_hold", "condor_rm"])
def test_a_rerouted_job_keeps_off_the_machines_that_it_last_matched(install, command):
    pool, _ = install("avoid-last-machines")
    original = submit(pool, "node1", "+WantFreshMachine = true", seconds=600)
    copy, machines = None, []
    for _ in pool.machines:
        copy = copy_of(pool, original, other_than=copy)
        running = wait_for(pool, copy, JobStatus=2)
        machines.insert(0, running["RemoteHost"].partition("@")[2])
        pool.run(command, copy)
    assert sorted(machines) == pool.machines
    last = pool.job(copy_of(pool, original, other_than=copy))
    assert last["AvoidedMachines"] == ",".join(machines)


def test_a_periodic_hold_ends_the_rerouting(install):
    pool, _ = install("avoid-last-machines")
    limit = "periodic_hold = EvrouterFailures >= 1"
    original = submit(pool, "node1", f"+WantFreshMachine = true\n{limit}", seconds=600)
    pool.run("condor_rm", copy_of(pool, original))
    wait_for(pool, original, JobStatus=5, HoldReasonCode=3, Managed="Schedd")
    wait_until(lambda: not pool.copies(original))


def test_a_job_overflows_to_a_second_pool_after_waiting(make_pool, install):
    second = make_pool(
        POOL + IMPERSONATE + "InSecondPool = true\nSTARTD_ATTRS = InSecondPool", startds=1
    )
    pool, _ = install("overflow", {"/var/lib/condor-overflow": str(second.dir)})
    waits = submit(pool, "node1", "+WantOverflow = true\nrequirements = TARGET.InSecondPool")
    starts = submit_for(pool, "node2", "+WantOverflow = true")
    assert placed(pool, starts) == (None, "node2")
    assert second.jobs() == []
    # Just short of the limit, so that it is the clock and not this edit that routes the job.
    due = int(time.time()) + 2
    pool.run("condor_qedit", waits, "EnteredCurrentStatus", str(due - 1200))
    original = finished(pool, waits)
    copy = finished(second, original["RoutedToJobId"])
    assert (original["JobStatus"], original["ExitCode"]) == (4, 0)
    assert (copy["RouteName"], copy["NumJobStarts"]) == ("Overflow", 1)
    assert copy["QDate"] >= due
