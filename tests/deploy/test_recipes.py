"""What each recipe in deploy/recipes does to a job, on a pool with the machines node1 and node2.

A job that a recipe should pin ranks the other machine first. One that it should leave alone
insists on a machine, so that a pin would strand it.
"""

import time

import pytest

from evrouter.config.load import load_config
from evrouter.routes.lint.whole_table import lint
from tests.deploy.recipe_site import (
    FOLDER,
    MANUAL,
    NEW_SLOT_FOR_EACH_JOB,
    POOL,
    RECIPES,
    SECOND_POOL,
    Site,
    description,
    example,
    home_pool,
    placed,
    submit,
    submit_for,
)
from tests.harness import wait_until
from tests.support.routing import copy_of, every_copy, finished, wait_for

FRESH = "+WantFreshMachine = true\n"
FAILS = FRESH + "executable = /bin/false\non_exit_hold = true\n"
# The recipes of release 0.2.0 all had this form.
OLD_PIN_USER = """
JOB_ROUTER_ROUTE_NAMES = PinUser
JOB_ROUTER_ROUTE_PinUser @=end
  REQUIREMENTS Placement is undefined && Owner == "alice"
  UNIVERSE vanilla
  EditJobInPlace = true
  SET Placement "PinUser"
  COPY Requirements OriginalRequirements
  SET Requirements MY.OriginalRequirements && TARGET.Machine == "node2.example.org"
@end
JOB_TRANSFORM_NAMES = AwaitPinUser
JOB_TRANSFORM_AwaitPinUser @=end
  REQUIREMENTS Owner == "alice"
  SET Requirements ($(MY.Requirements)) && MY.Placement isnt undefined
@end
"""


@pytest.fixture(scope="module")
def pool(condor):
    with home_pool(condor, NEW_SLOT_FOR_EACH_JOB) as pool:
        yield pool


@pytest.fixture
def site(pool, start_router):
    site = Site(pool, start_router)
    yield site
    site.clear()


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_is_quiet_under_lint_and_documented(name, condor, monkeypatch):
    monkeypatch.setenv("PATH", str(condor / "bin"), prepend=":")
    monkeypatch.setenv("CONDOR_CONFIG", str(FOLDER / f"{name}.conf"))
    assert lint(load_config("overflow" if name == "overflow" else None)) == []
    assert f"(../deploy/recipes/{name}.conf)" in MANUAL


def test_the_manual_quotes_the_files():
    assert example("AwaitPinUser") == (FOLDER / "pin-user.conf").read_text().strip()
    assert example("SUBMIT_ATTRS") in (FOLDER / "by-origin.conf").read_text()


def test_the_first_rule_that_matches_wins(site, pool):
    site.install("ordered-rules")
    both = submit(pool, "node2", "request_memory = 32768\nrequest_cpus = 8")
    cores = submit(pool, "node1", "request_cpus = 8")
    marked = submit(pool, "node1", 'request_cpus = 8\n+EvrouterEditedBy = "BigMemory"')
    neither = submit_for(pool, "node2")
    picky = submit_for(pool, "node1", "request_cpus = 8")
    assert placed(pool, both) == ("BigMemory", "node1")
    assert placed(pool, cores) == placed(pool, marked) == ("ManyCores", "node2")
    assert placed(pool, neither) == (None, "node2")
    wait_for(pool, picky, EvrouterEditedBy="ManyCores", JobStatus=1, NumJobStarts=0)
    assert site.router.metric("evrouter_jobs_routed_total") == 4


def test_a_job_that_is_edited_to_need_no_rule_runs(site, pool):
    site.install("ordered-rules")
    job = submit_for(pool, "node1", "request_cpus = 8\nhold = true")
    pool.run("condor_qedit", job, "RequestCpus", "1")
    pool.run("condor_release", job)
    assert placed(pool, job) == (None, "node1")


def test_jobs_wait_for_a_router_that_is_down_and_let_their_owners_others_pass(site, pool):
    site.install("ordered-rules", "avoid-last-machines")
    site.router.stop()
    pinned = pool.submit(description("node1", "request_cpus = 8"), count=21)
    pool.submit(description("node1", FRESH), count=21)
    assert placed(pool, submit_for(pool, "node1")) == (None, "node1")
    assert len(pool.jobs("NumJobStarts == 0")) == 42
    site.router.start()
    assert placed(pool, pinned[0]) == ("ManyCores", "node2")


@pytest.mark.two_accounts
def test_one_user_is_pinned_and_others_run_anywhere(site, pool):
    alice, bob = pool.users[:2]
    site.install("pin-user")
    pinned, local = (submit(pool, "node1", each, alice) for each in ("", "universe = local"))
    late = pool.submit(description("node1", "max_materialize = 1"), alice, count=2)
    others = {machine: submit_for(pool, machine, user=bob) for machine in pool.machines}
    for job in (pinned, *late):
        assert placed(pool, job) == ("PinUser", "node2")
    assert finished(pool, local)["JobStatus"] == 4
    for machine, job in others.items():
        assert placed(pool, job) == (None, machine)


def test_jobs_reach_a_property_and_a_custom_resource(site, pool):
    site.install("machine-properties")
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


def test_a_job_that_wants_both_needs_a_machine_with_both(site, pool):
    site.install("machine-properties", edits={"TARGET.HasScratch": "TARGET.HasWhatNoneHas"})
    both = submit(pool, "node1", "+WantFpga = true\n+WantScratch = true")
    assert placed(pool, submit(pool, "node1", "+WantFpga = true")) == ("Fpga", "node2")
    wait_for(pool, both, EvrouterEditedBy="Fpga", JobStatus=1, NumJobStarts=0)


@pytest.mark.parametrize(
    ("domain", "expected"), [("localhost", ("FromDomain", "node2")), ("other", (None, "node1"))]
)
def test_the_submit_host_or_else_the_domain_chooses(site, pool, domain, expected):
    site.install("by-origin", edits={"ap1.example.org": "localhost", "physics.example.org": domain})
    from_here = submit(pool, "node2")
    submit_it = submit if expected[0] else submit_for
    from_elsewhere = submit_it(pool, "node1", '+ScheddHostName = "ap2"')
    assert placed(pool, from_here) == ("FromHost", "node1")
    assert placed(pool, from_elsewhere) == expected


@pytest.mark.parametrize("command", ["condor_hold", "condor_rm"])
def test_a_rerouted_job_keeps_off_its_last_machines_for_ten_minutes(site, pool, command):
    site.install("avoid-last-machines")
    start = pool.home() / f"start-{command}"
    script = pool.script("work", f"date +%s > {start}; exec sleep 600")
    original = submit(pool, "node1", f"{FRESH}executable = {script}")
    copy, machines = None, []
    for _ in pool.machines:
        copy = copy_of(pool, original, other_than=copy)
        running = wait_for(pool, copy, JobStatus=2)
        machines.insert(0, running["RemoteHost"].partition("@")[2])
        pool.run(command, copy)
    assert sorted(machines) == pool.machines
    last = copy_of(pool, original, other_than=copy)
    avoided = pool.run("condor_q", last, "-af", "AvoidedMachines").stdout.strip()
    assert avoided == ",".join(machines)
    due = int(time.time()) + 4
    assert due - 60 < pool.job(last)["LastCopyEnded"] < due
    pool.run("condor_qedit", last, "LastCopyEnded", str(due - 600))
    wait_until(lambda: start.exists() and int(start.read_text() or 0) >= due)


def test_max_retries_moves_on_and_returns_only_when_no_machine_is_left(make_pool, start_router):
    pool = make_pool(POOL, startds=2)  # the schedd keeps its slot, and would use it again
    Site(pool, start_router).install("avoid-last-machines", edits={"> 600": "> MY.Patience"})
    runs = pool.home() / "runs"
    machine = "$(grep '^Machine =' $_CONDOR_MACHINE_AD | cut -d'\"' -f2)"
    script = pool.script("work", f"echo {machine} $(date +%s) >> {runs}; exit 1")
    job = submit(pool, "node1", f"{example('max_retries')}\nexecutable = {script}\n+Patience = 600")
    # Only the wait for the third run is short: the second must move on, however late it starts.
    wait_until(lambda: runs.exists() and runs.read_text().count("\n") >= 2, 120)
    pool.run("condor_qedit", copy_of(pool, job), "Patience", "10")
    assert finished(pool, job)["ExitCode"] == 1
    first, second, third = map(str.split, runs.read_text().splitlines())
    assert (first[0], second[0]) == ("node1", "node2")
    assert int(third[1]) - int(second[1]) >= 10


@pytest.mark.two_accounts
def test_failing_jobs_are_held_after_five_tries_and_delay_nobody_else(site, pool):
    alice, bob = pool.users[:2]
    site.write("throttle", "EVROUTER_THROTTLE_INTERVAL = 2")
    site.install("avoid-last-machines", edits={"> 600": ">= 0"})
    failing = pool.submit(description("node1", FAILS), alice, count=8)
    for job in failing:
        held = wait_for(pool, job, 120, JobStatus=5, EvrouterFailures=4, NumJobStarts=5)
        assert "OnExitHold" in held["HoldReason"]
    assert site.router.metric("evrouter_route_throttled") == 0
    pool.run("condor_release", failing[0])
    assert placed(pool, submit(pool, "node1", FRESH, bob)) == (None, "node1")
    wait_for(pool, failing[0], JobStatus=5, NumJobStarts=6)
    assert [every_copy(pool).count(job) for job in failing] == [6] + [5] * 7


def test_copies_start_while_older_jobs_wait_for_a_full_route(site, pool):
    site.install("avoid-last-machines", edits={"MaxIdleJobs = -1": "MaxIdleJobs = 10"})
    pool.submit(description("node1", FRESH), count=35)
    wait_until(lambda: not pool.jobs(), 120)
    assert site.router.metric("evrouter_jobs_finished_total", outcome="completed") == 35


def test_a_job_overflows_after_waiting_and_comes_back_if_it_waits_there(make_pool, site, pool):
    second = make_pool(SECOND_POOL, startds=1)
    site.install("overflow", edits={"/var/lib/condor-overflow": str(second.dir)})
    allowed = example("+WantOverflow") + "\n"
    leaves = submit(pool, "node1", allowed + "requirements = TARGET.InSecondPool")
    returns = submit(
        pool,
        "node1",
        allowed + "requirements = MY.EvrouterTakenBackAt > 0 && !(InSecondPool ?: false)",
    )
    assert placed(pool, submit_for(pool, "node2", allowed)) == (None, "node2")
    assert second.jobs() == []
    # Just short of the limit, so that it is the clock and not this edit that routes the job.
    due = int(time.time()) + 2
    for job in (leaves, returns):
        pool.run("condor_qedit", job, "EnteredCurrentStatus", str(due - 1200))
    original = finished(pool, leaves)
    copy = finished(second, original["RoutedToJobId"])
    assert (original["JobStatus"], original["ExitCode"]) == (4, 0)
    assert (copy["RouteName"], copy["NumJobStarts"]) == ("Overflow", 1)
    assert copy["QDate"] >= due

    idle = copy_of(pool, returns, destination=second)
    second.run("condor_qedit", idle, "EnteredCurrentStatus", str(int(time.time()) - 1199))
    back = finished(pool, returns)
    assert (back["ExitCode"], back["NumJobStarts"]) == (0, 1)
    assert (back["EvrouterTakenBackFrom"], back.get("EvrouterFailures")) == ("Overflow", None)
    assert finished(second, idle)["NumJobStarts"] == 0


def test_jobs_of_the_old_recipes_finish_after_the_upgrade(site, pool):
    site.write("pin-user", OLD_PIN_USER)
    site.load()
    edited = submit(pool, "node1", "requirements = MY.Go =?= true")
    stuck = submit(pool, "node1", "universe = scheduler")
    unedited = submit(pool, "node1", "hold = true")
    local = submit(pool, "node1", "universe = local\nhold = true")
    for job in (edited, stuck):
        wait_for(pool, job, Placement="PinUser", JobStatus=1)
    site.copy("pin-user")
    site.follow(example("condor_qedit"))
    pool.run("condor_qedit", edited, "Go", "true")
    pool.run("condor_release", unedited, local)
    assert placed(pool, edited)[1] == "node2"
    assert placed(pool, unedited) == ("PinUser", "node2")
    assert [finished(pool, job)["JobStatus"] for job in (stuck, local)] == [4, 4]
    assert site.router.metric("evrouter_jobs_routed_total") == 1


def test_the_rule_for_a_roll_back_works_under_both_routers(site, pool):
    site.write("stock", example("MaxJobs = 1000000") + "\nJOB_ROUTER_POLLING_PERIOD = 1")
    site.install("pin-user")
    assert placed(pool, submit(pool, "node1")) == ("PinUser", "node2")
    site.router.stop()
    pool.start_stock_router()
    try:
        assert placed(pool, submit(pool, "node1")) == ("PinUser", "node2")
    finally:
        pool.stop_stock_router()


def test_a_job_that_no_longer_wants_a_fresh_machine_runs_by_itself(site, pool):
    site.install("avoid-last-machines")
    [original] = pool.submit(f"executable = /bin/true\nhold = true\n{FRESH}")
    pool.run("condor_qedit", original, "WantFreshMachine", "false")
    pool.run("condor_release", original)
    assert "RoutedToJobId" not in finished(pool, original)
