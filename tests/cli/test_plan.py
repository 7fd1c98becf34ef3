"""`plan` says what the daemon then does, and warns of slips first."""

import pytest

from tests.harness import Router, wait_until
from tests.support.bombs import BOMBS
from tests.support.commands import report, state_folder, text
from tests.support.routing import ROUTES, every_copy, job, route, wait_for

SITES = '+DESIRED_SITES = "a,b"'


def in_place(body, requirements='Want == "edit"'):
    return route("edit", f"EditJobInPlace = true\n  {body}", requirements=requirements)


def planned(pool, configuration, *arguments):
    (file := pool.dir / "new.conf").write_text(configuration)
    return report(Router(pool), "plan", "--config", str(file), *arguments)


def counts(answer, when="now"):
    return {r["name"]: r[when] and tuple(r[when].values()) for r in answer["routes"]}


@pytest.mark.main_path
def test_the_plan_is_what_the_daemon_then_does(make_pool, start_router):
    pool = make_pool(route("few", "MaxJobs = 3\n  EVALSET RequestMemory 2 * RequestMemory"))
    pool.submit(job("few", extra="request_memory = 100"), count=5)
    pool.submit(job("other"), count=2)
    log = (pool.dir / "spool/job_queue.log").read_bytes()
    answer = report(Router(pool), "plan", "--strict")
    assert counts(answer) == {"few": (5, 3, 2)}
    [memory] = answer["attributes"]
    assert memory["changes"] == [{"before": "100", "after": "200", "jobs": 5, "sample": "1.0"}]
    assert (pool.dir / "spool/job_queue.log").read_bytes() == log
    assert not state_folder(pool).exists()

    router = start_router(pool)
    wait_until(lambda: len(every_copy(pool)) == 3)
    pool.configure(route("few", "MaxJobs = 4") + route("other"))
    answer = report(router, "plan")
    assert counts(answer, "before") == {"few": (2, 0, 2), "other": None}
    assert counts(answer) == {"few": (2, 1, 1), "other": (2, 2, 0)}
    assert "1 (+1)" in text(router, "plan")
    router.reload()
    wait_until(lambda: len(every_copy(pool)) == 6)


def test_each_kind_of_slip_gets_its_warning(make_pool):
    pool = make_pool()
    pool.submit(job("edit", extra=SITES), count=3)
    pool.submit(job("other"))
    once = "EditOnce = true\n  "
    cases = [
        (in_place(once + 'EVALSET DESIRED_SITES strcat(DESIRED_SITES, ",c")'), []),
        (in_place("SET Tag 1"), []),
        (in_place("SET Tag 1") + "JOB_ROUTER_ROUTE_other = REQUIREMENTS true", ["configuration"]),
        ("", ["configuration"]),
        (in_place(once + "EVALSET DESIRED_SITES DESIRED_SITE"), ["undefined", "unknown_attribute"]),
        (in_place(once + "SET DESIRED_SITES TargetSites"), ["undefined"]),
        (in_place(once + "SET RequestDisk Nowhere * 2"), ["undefined"]),
        (in_place(once + "SET RequestDisk TARGET.Disk"), []),
        (
            in_place(once + "SET Tag 1") + route("next", "EVALSET Want Wish", requirements="Tag"),
            ["undefined"],
        ),
        (in_place(once + 'SET DESIRED_SITES "$(MY.Nowhere)"'), ["empty"]),
        (in_place(once + 'SET DESIRED_SITES "$(MY.DESIRED_SITE),c"'), ["unknown_attribute"]),
        (in_place(once + "EVALSET Half DESIRED_SITES / 2"), ["error"]),
        (in_place('EVALSET DESIRED_SITES strcat(DESIRED_SITES, ",c")'), ["repeats"]),
        (in_place("EVALSET Stamp time()"), ["repeats"]),
        (in_place(once + "SET Tag 1", 'Want == "nobody"'), ["matches_nothing"]),
        (in_place(once + "SET Tag 1", 'Want != ""'), ["matches_everything"]),
        (in_place(once + "SET Tag (1"), ["configuration", "skipped"]),
        (in_place(once + 'EVALSET Owner "x"'), ["fails"]),
    ]
    for configuration, kinds in cases:
        warnings = planned(pool, configuration)["warnings"]
        found = [each["kind"] for each in warnings]
        assert found == kinds or found == ["configuration", *kinds], configuration
        strict = Router(pool).cli("plan", "--strict", "--config", "new.conf")
        assert strict.returncode == bool(kinds)
        assert strict.stdout.startswith("Warning: ") == bool(kinds)


def test_saved_ads_stand_in_for_the_queue_and_no_hook_runs(make_pool):
    pool = make_pool(ROUTES)
    hook = pool.script("hook", f"touch {pool.home()}/ran")
    pool.configure(f"JOB_ROUTER_HOOK_KEYWORD = K\nK_HOOK_TRANSLATE_JOB = {hook}")
    pool.submit(job(), count=3)
    (pool.dir / "queued").write_text(pool.run("condor_q", "-allusers", "-json").stdout)
    pool.run("condor_rm", "-all")
    wait_until(lambda: not pool.jobs())
    (pool.dir / "past").write_text(pool.run("condor_history", "-long").stdout)
    pool.stop_schedd()
    for file in ("queued", "past", "spool/history"):
        answer = report(Router(pool), "plan", "--ads", file)
        assert counts(answer)["wait"] == (3, 3, 0)
        assert answer["hooks_not_run"] == ["K_HOOK_TRANSLATE_JOB"]
    assert not (pool.home() / "ran").exists()
    assert "holds no job" in Router(pool).cli("plan", "--ads", "/dev/null").stderr
    down = Router(pool).cli("plan")
    assert down.returncode == 1 and "schedd1" in down.stderr


def test_one_costly_job_does_not_stop_the_plan(make_pool):
    pool = make_pool(ROUTES)
    pool.submit(job(), count=3)
    pool.submit(job(extra=f"+Want = {BOMBS['nested ads']['A0']}"))
    assert counts(report(Router(pool), "plan"))["wait"] == (3, 3, 0)


def test_a_route_that_has_edited_all_its_jobs_is_no_warning(make_pool, start_router):
    pool = make_pool(in_place("EditOnce = true\n  SET Tag 1"))
    router = start_router(pool)
    wait_for(pool, pool.submit(job("edit"))[0], Tag=1)
    assert counts(report(router, "plan", "--strict")) == {"edit": (0, 0, 0)}
    [warning] = planned(pool, in_place("EditOnce = true\n  SET Tag 2"))["warnings"]
    assert (warning["kind"], warning["route"]) == ("untried", "edit")


@pytest.mark.parametrize("closed", ["paused", "full"])
def test_a_closed_route_gets_its_warnings_though_its_jobs_go_elsewhere(
    make_pool, start_router, closed
):
    slip = "EVALSET DESIRED_SITES Nothing\n  " + "MaxJobs = 0" * (closed == "full")
    pool = make_pool()
    if closed == "paused":
        text(start_router(pool), "pause", "edit")
    pool.submit(job("edit", extra=SITES), count=3)
    answer = planned(pool, in_place(slip) + route("other", requirements="true"))
    assert counts(answer) == {"edit": (3, 0, 0), "other": (3, 3, 0)}
    assert ("undefined", "edit", 3) in [
        (w["kind"], w["route"], w["jobs"]) for w in answer["warnings"]
    ]
