"""A route is opened step by step, and its own settings bound how fast it edits."""

import fcntl
import json
import signal
import time

import pytest

from tests.harness import wait_until
from tests.support.commands import explained, report, state_folder, text
from tests.support.hooks import ECHO_AD, GATE, add_hooks
from tests.support.routing import ROUTES, copy_of, every_copy, job, route, wait_for


def rule(name, more="", requirements='Want == "edit"'):
    body = f'EditJobInPlace = true\n  EditOnce = true\n  SET By "{name}"\n  {more}'
    return route(name, body, requirements=requirements)


def edited(pool):
    return set(
        pool.run(
            "condor_q", "-all", "-const", "By isnt undefined", "-af:j", "By"
        ).stdout.splitlines()
    )


def settled(router, waiting, reason):
    wait_until(lambda: router.metric("evrouter_route_waiting_jobs", reason=reason) == waiting)
    wait_until(lambda: not router.metric("evrouter_workqueue_in_progress"))


def test_pauses_cover_routes_that_are_loaded_later(make_pool, start_router):
    pool = make_pool(ROUTES)
    router = start_router(pool)
    assert "No route of that name is loaded yet" in text(router, "pause", "named")
    assert "Did you mean wait?" in text(router, "pause", "wiat")
    text(router, "resume", "wiat")
    text(router, "pause", "--all")
    text(router, "resume", "wait")
    pool.configure(route("named") + route("later"))
    router.restart()
    named, later, open_ = (pool.submit(job(want))[0] for want in ("named", "later", "wait"))
    copy_of(pool, open_)
    explained(router, named, "paused")
    explained(router, later, "paused")
    assert "All routes are paused" in text(router, "status")

    assert "paused by name: named" in text(router, "resume", "--all")
    copy_of(pool, later)
    explained(router, named, "paused")


def test_the_first_jobs_and_then_a_stable_share(make_pool, start_router):
    pool = make_pool(rule("new"))
    router = start_router(pool)
    text(router, "pause", "new")
    pool.submit(job("edit"), count=2)
    assert (
        text(router, "resume", "new", "--first", "5")
        == "Route new takes 5 jobs, and then pauses.\n"
    )
    wait_until(lambda: len(edited(pool)) == 2)
    router.restart()
    assert router.metric("evrouter_route_rollout_jobs_left") == 3
    assert "open for 3 more jobs" in text(router, "status")
    jobs = pool.submit(job("edit"), count=398)
    settled(router, 395, "paused")
    first = edited(pool)
    assert len(first) == 5
    assert "has taken its first jobs" in report(router, "explain", jobs[-1])["summary"]

    text(router, "resume", "new", "--percent", "25")
    wait_until(lambda: router.metric("evrouter_route_waiting_jobs", reason="paused") == 0)
    wait_until(lambda: len(edited(pool)) + router.metric("evrouter_route_waiting_jobs") == 400)
    share = edited(pool)
    assert 75 < len(share) < 130
    router.restart()
    settled(router, 400 - len(share), "outside_share")
    assert edited(pool) == share
    assert router.metric("evrouter_route_rollout_share") == 0.25
    left = report(router, "jobs", "--waiting", "--route", "new")[0]["job"]
    assert "takes 25% of jobs" in explained(router, left, "outside_share")["summary"]
    text(router, "resume", "new")
    wait_until(lambda: len(edited(pool)) == 400)


def test_a_job_that_is_left_as_it_was_is_not_one_of_the_first(make_pool, start_router):
    pool = make_pool(route("tag", 'EditJobInPlace = true\n  SET By "tag"'))
    router = start_router(pool)
    text(router, "pause", "tag")
    pool.submit(job("tag", extra='+By = "tag"'), count=20)
    pool.submit(job("tag"), count=5)
    text(router, "resume", "tag", "--first", "3")
    wait_until(lambda: len(edited(pool)) == 23 and router.metric("evrouter_route_paused") == 1)


def test_pauses_of_release_0_2_0_are_read(make_pool, start_router):
    pool = make_pool(ROUTES)
    state_folder(pool).mkdir(parents=True)
    paused = {"wait": {"by": "root", "since": 1798886557}}
    (state_folder(pool) / "pauses.json").write_text(json.dumps({"version": 1, "paused": paused}))
    explained(start_router(pool), pool.submit(job())[0], "paused")


def test_the_rate_limit_holds_whatever_the_polling_period(make_pool, start_router):
    pool = make_pool(rule("slow", "MaxJobsPerMinute = 120") + "JOB_ROUTER_POLLING_PERIOD = 600")
    router, started = start_router(pool), time.monotonic()
    jobs = pool.submit(job("edit"), count=1000)
    wait_until(lambda: len(edited(pool)) >= 8)
    assert len(edited(pool)) <= 2 * (time.monotonic() - started + 1)
    explained(router, jobs[-1], "max_jobs_per_minute")


def test_the_cap_on_idle_edited_jobs_stands_over_a_restart(make_pool, start_router):
    pool = make_pool(rule("few", "MaxIdleEditedJobs = 3"))
    router = start_router(pool)
    jobs = pool.submit(job("edit"), count=10)
    settled(router, 7, "max_idle_edited_jobs")
    router.restart()
    settled(router, 7, "max_idle_edited_jobs")
    assert "3/3 edited jobs are idle" in text(router, "status")
    assert len(edited(pool)) == 3
    pool.run("condor_rm", jobs[0])
    pool.run("condor_hold", jobs[1])
    settled(router, 5, "max_idle_edited_jobs")
    assert len(edited(pool)) == 4


def test_the_first_rule_edits_once_and_other_routes_follow(make_pool, start_router):
    counts = "EVALSET Count (Count ?: 0) + 1"
    rules = rule("one", counts, "Big =?= true") + rule("two", counts)
    pool = make_pool(rules + route("copy", requirements="Copy") + "JOB_ROUTER_POLLING_PERIOD = 0.1")
    router = start_router(pool)
    text(router, "pause", "one")
    [big] = pool.submit(job("edit", extra="+Big = true\n+Copy = true"))
    pool.submit(job("edit"), count=500)
    wait_until(lambda: len(edited(pool)) == 500)
    explained(router, big, "paused")
    text(router, "resume", "one")
    assert pool.job(copy_of(pool, big))["By"] == "one"
    wait_for(pool, big, EvrouterEditedBy="one")
    assert {ad["Count"] for ad in pool.jobs()} == {1}


def test_a_pause_holds_though_one_of_the_first_jobs_is_under_way(make_pool, start_router):
    pool = make_pool(rule("new") + "JOB_ROUTER_HOOK_KEYWORD = K")
    add_hooks(pool, "K", translate=f"touch begun; {GATE}; {ECHO_AD}")
    router = start_router(pool)
    text(router, "resume", "new", "--first", "1")
    pool.submit(job("edit"), count=3)
    wait_until((pool.home() / "begun").exists)
    assert report(router, "undo", "new", "--yes")["jobs"] == 0
    (pool.home() / "go").touch()
    settled(router, 3, "paused")
    assert edited(pool) == set()


def held_up_in_their_hooks(make_pool, start_router, routes, then=ECHO_AD):
    pool = make_pool(routes + "JOB_ROUTER_HOOK_KEYWORD = K")
    add_hooks(pool, "K", translate=f"echo >> begun; {GATE}; {then}")
    router = start_router(pool)
    pool.submit(job("edit"), count=3)
    begun = pool.home() / "begun"
    wait_until(lambda: begun.exists() and len(begun.read_text()) == 3)
    return pool, router


def copying(name, requirements='Want == "edit"'):
    return route(name, f'SET By "{name}"', requirements=requirements)


@pytest.mark.parametrize("which", ["new", "--all"])
@pytest.mark.parametrize("kind", [rule, copying])
def test_a_pause_stops_the_jobs_that_the_route_has_been_given(make_pool, start_router, kind, which):
    pool, router = held_up_in_their_hooks(make_pool, start_router, kind("new"))
    text(router, "pause", which)
    (pool.home() / "go").touch()
    settled(router, 3, "paused")
    assert edited(pool) == set()
    assert not pool.jobs('Managed == "External" || EvrouterFailures > 0')
    text(router, "resume", which)
    wait_until(lambda: len(edited(pool)) == 3)


@pytest.mark.parametrize("kind", [rule, copying])
def test_a_changed_route_keeps_only_the_jobs_that_it_still_matches(make_pool, start_router, kind):
    pool, router = held_up_in_their_hooks(make_pool, start_router, kind("new"))
    pool.configure(kind("new", requirements='Want == "edit" && ProcId == 0'))
    router.reload()
    wait_until(lambda: "reloaded" in router.log)
    (pool.home() / "go").touch()
    wait_until(lambda: router.metric("evrouter_jobs_finished_total", outcome="not_claimed") == 2)
    wait_until(lambda: router.metric("evrouter_jobs_routed_total") == 1)
    assert edited(pool) == {"1.0 new" if kind is rule else "2.0 new"}


def test_failing_jobs_do_not_throttle_a_rule(make_pool, start_router):
    failing = "if $(MY.Flag:true)\n  SET Flagged true\n  endif"
    pool = make_pool(rule("new", failing) + "EVROUTER_THROTTLE_INTERVAL = 1")
    router = start_router(pool)
    pool.submit(job("edit", extra='+Flag = "no truth value"'), count=20)
    wait_until(lambda: len(pool.jobs("EvrouterFailures > 0")) == 20)
    time.sleep(1.5)  # for the interval to end
    pool.submit(job("edit"), count=300)
    wait_until(lambda: len(edited(pool)) == 300 or "throttled" in text(router, "status"))
    assert "throttled" not in text(router, "status")


def test_the_hook_of_a_paused_route_holds_no_job(make_pool, start_router):
    pool, router = held_up_in_their_hooks(make_pool, start_router, copying("new"), "exit 77")
    text(router, "pause", "new")
    (pool.home() / "go").touch()
    settled(router, 3, "paused")
    assert not pool.jobs("JobStatus != 1")


def test_a_pause_stops_the_jobs_that_wait_to_send_their_files(make_pool, start_router):
    pool = make_pool(route("box", "JobShouldBeSandboxed = true"))
    files = 'should_transfer_files = yes\n+TransferInput = "input"'
    router = start_router(pool)
    with (pool.home() / "input").open("w") as leased:
        # The first transfer waits for the lease to end. Its signal must be a harmless one.
        fcntl.fcntl(leased, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        [first] = pool.submit(job("box", extra=files))
        wait_until(lambda: pool.copies(first))
        pool.submit(job("box", extra=files), count=3)
        wait_until(lambda: router.metric("evrouter_workqueue_in_progress") == 4)
        text(router, "pause", "box")
    wait_until(lambda: router.metric("evrouter_jobs_finished_total", outcome="not_claimed") == 3)
    assert set(every_copy(pool)) == {first}


def test_a_rule_does_not_undo_what_a_user_edits_while_its_hook_runs(make_pool, start_router):
    longer = rule("new", 'EVALSET Sites strcat(Sites ?: "a", ",b")')
    pool, _ = held_up_in_their_hooks(make_pool, start_router, longer)
    pool.run("condor_qedit", "1.0", "Sites", '"mine"')
    (pool.home() / "go").touch()
    wait_until(lambda: len(edited(pool)) == 3)
    assert [pool.job(each)["Sites"] for each in ("1.0", "1.1")] == ["mine,b", "a,b"]
