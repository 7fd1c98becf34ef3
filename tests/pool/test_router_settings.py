"""Reloading, time, policy, mail and the collector ad."""

import os
import time

import pytest

from tests.harness import wait_until
from tests.support.hooks import lines
from tests.support.routing import ROUTES, copy_of, events, finished, job, route, wait_for


def reload(pool, router, text):
    def reloads():
        return router.log.count("reloaded, with") + router.log.count("reload refused")

    before = reloads()
    pool.configure(text)
    router.reload()
    wait_until(lambda: reloads() > before)


def test_a_reload_adds_routes_refuses_mistakes_and_lets_old_jobs_finish(make_pool, start_router):
    pool = make_pool(ROUTES)
    router = start_router(pool)
    gate = pool.script("gate", "until [ -e go ]; do sleep 0.1; done")
    [running] = pool.submit(job("run", extra=f"executable = {gate}"))
    [waiting] = pool.submit(job("new"))
    wait_for(pool, running, JobStatus=2)

    reload(pool, router, "JOB_ROUTER_ROUTE_NAMES =\n" + route("new", "SET Version 1"))
    assert pool.job(copy_of(pool, waiting))["Version"] == 1
    assert router.metric("evrouter_pairs", route="(deleted)", state="running") == 1

    settings = pool.dir / "config.d/50-local"
    good = settings.read_text()
    for mistake in ("JOB_ROUTER_ROUTE_new = if", "JOB_ROUTER_MAX_JOBS = many", "not a setting"):
        reload(pool, router, mistake)
        settings.write_text(good)  # condor_submit reads it too
        assert router.metric("evrouter_config_last_reload_successful") == 0
        assert pool.job(copy_of(pool, pool.submit(job("new"))[0]))["Version"] == 1
    (pool.home() / "go").touch()
    assert finished(pool, running)["ExitCode"] == 0


def test_entries_refresh_reloads_without_a_signal(make_pool, start_router):
    pool = make_pool(ROUTES + "JOB_ROUTER_ENTRIES_REFRESH = 1")
    start_router(pool)
    [original] = pool.submit(job("new"))
    pool.configure(route("new"))
    copy_of(pool, original)


def test_a_requirement_on_time_is_met_without_an_event(make_pool, start_router):
    config = route("late", requirements="time() - QDate > 2") + "JOB_ROUTER_POLLING_PERIOD = 1"
    pool = make_pool(config)
    start_router(pool)
    [original] = pool.submit(job())
    copy = pool.job(copy_of(pool, original))
    assert copy["QDate"] - pool.job(original)["QDate"] > 2


def test_a_requirement_on_rejected_matches_is_met(make_pool, start_router):
    pool = make_pool(route("rejected", requirements="LastRejMatchTime isnt undefined"), startds=1)
    start_router(pool)
    copy_of(pool, pool.submit(job())[0])


def test_periodic_policy_applies_to_claimed_originals(make_pool, start_router):
    system = """
SYSTEM_PERIODIC_HOLD_NAMES = site
SYSTEM_PERIODIC_HOLD_site = Naughty =?= true
SYSTEM_PERIODIC_HOLD_site_REASON = strcat("naughty ", Owner)
SYSTEM_PERIODIC_HOLD_site_SUBCODE = 9
"""
    pool = make_pool(ROUTES + system)
    start_router(pool)
    timer, remove, hold, naughty, both = originals = pool.submit(job(), count=5)
    copies = [copy_of(pool, original) for original in originals]
    soon = int(time.time()) + 2
    pool.run("condor_qedit", timer, f"TimerRemove={soon}")
    pool.run("condor_qedit", remove, f"PeriodicRemove=time() > {soon}")
    pool.run("condor_qedit", hold, "PeriodicHold=true")
    pool.run("condor_qedit", naughty, "Naughty=true")
    pool.run("condor_qedit", both, "PeriodicHold=JobStatus == 3")
    pool.run("condor_rm", both)
    assert "TimerRemove" in finished(pool, timer)["RemoveReason"]
    assert "PeriodicRemove" in finished(pool, remove)["RemoveReason"]
    assert "PeriodicHold" in wait_for(pool, hold, Managed="Schedd", HoldReasonCode=3)["HoldReason"]
    ad = wait_for(pool, naughty, Managed="Schedd", JobStatus=5, HoldReasonCode=26)
    assert (ad["HoldReason"], ad["HoldReasonSubCode"]) == (f"naughty {pool.users[0]}", 9)
    assert finished(pool, both)["JobStatus"] == 3
    assert [finished(pool, copy)["JobStatus"] for copy in copies] == [3] * 5
    logged = [events(pool.home() / "job.log", original) for original in originals]
    assert logged == [[0, 9], [0, 9], [0, 12], [0, 12], [0, 9]]


@pytest.mark.parametrize("program", ["MAIL", "SENDMAIL"])
def test_mail_is_sent_to_those_who_ask(make_pool, start_router, program):
    pool = make_pool(ROUTES)
    mailbox = pool.home() / "mailbox"
    mailbox.touch()
    mailbox.chmod(0o666)
    mailer = pool.script("mailer", f'echo "$* $(cat)" >> {mailbox}')
    pool.configure(f"SENDMAIL =\nJOB_ROUTER.{program} = {mailer}")
    start_router(pool)
    [quiet] = pool.submit(job("run", extra="notification = error"))
    finished(pool, quiet)
    [loud] = pool.submit(job("run", extra="notification = complete\nnotify_user = -oX, ann"))
    text = "\n".join(wait_until(lambda: lines(pool, "mailbox")))
    assert f"Condor Job {loud}" in text and "ann@localhost" in text and "exited with 0" in text
    assert "-oX" not in text and f"Job {quiet}" not in text


def test_the_collector_has_the_routers_ad_while_it_runs(make_pool, start_router):
    pool = make_pool(ROUTES)
    router = start_router(pool)

    def advertised():
        query = ("condor_status", "-any", "-constraint", 'MyType == "Job_Router"', "-af", "Name")
        return pool.run(*query).stdout.split()

    assert wait_until(advertised) == ["jobrouter@localhost"]
    router.stop()
    wait_until(lambda: not advertised())


def test_a_copy_that_will_not_go_is_reported_and_its_job_is_not_routed_twice(
    make_pool, start_router
):
    pool = make_pool(ROUTES + "MAX_JOB_MIRROR_UPDATE_LAG = 1")
    router = start_router(pool)
    stubborn = pool.script(
        "stubborn", "trap '' TERM; touch up; until [ -e go ]; do sleep 0.1; done"
    )
    [original] = pool.submit(job("run", extra=f"executable = {stubborn}"))
    copy = copy_of(pool, original)
    wait_until((pool.home() / "up").exists)
    pool.run("condor_rm", copy)
    wait_until(lambda: router.metric("evrouter_stuck_pairs") == 1)
    assert len(pool.copies(original)) == 1
    (pool.home() / "go").touch()
    assert finished(pool, original)["JobStatus"] == 4
    assert router.metric("evrouter_stuck_pairs") == 0


def test_user_maps_are_used_and_reloaded(make_pool, start_router):
    maps = "JOB_ROUTER_CLASSAD_USER_MAP_NAMES = Teams\n"
    pool = make_pool(route("wait", 'EVALSET Team userMap("Teams", Owner)') + maps)
    team = "CLASSAD_USER_MAPDATA_Teams = * {} {}"
    pool.configure(team.format(pool.users[0], "red"))
    router = start_router(pool)
    assert pool.job(copy_of(pool, pool.submit(job())[0]))["Team"] == "red"
    reload(pool, router, team.format(pool.users[0], "blue"))
    assert pool.job(copy_of(pool, pool.submit(job())[0]))["Team"] == "blue"


def test_a_user_map_takes_effect_at_a_reload_and_not_before(make_pool, start_router):
    pool = make_pool(route("mapped", 'EVALSET Team userMap("teams", Key)'))
    teams = pool.dir / "teams"
    teams.write_text("* /.*/ red\n")
    pool.configure(
        f"JOB_ROUTER_CLASSAD_USER_MAP_NAMES = teams\nCLASSAD_USER_MAPFILE_teams = {teams}"
    )
    router = start_router(pool)

    def team_of(key):
        return pool.job(copy_of(pool, pool.submit(job("mapped", extra=f'+Key = "{key}"'))[0]))[
            "Team"
        ]

    teams.write_text("* /.*/ blue\n")
    os.utime(teams, (time.time() + 5,) * 2)
    assert team_of("a") == "red"
    router.reload()
    wait_until(lambda: "reloaded" in router.log)
    assert (team_of("a"), team_of("b")) == ("blue", "blue")


def test_a_reload_changes_how_often_a_schedd_is_queried(make_pool, start_router):
    pool = make_pool(ROUTES + "JOB_ROUTER_POLLING_PERIOD = 1")
    router = start_router(pool)
    calls = "evrouter_schedd_call_duration_seconds_count"
    before = router.metric(calls, call="query")
    reload(pool, router, "EVROUTER_RESYNC_INTERVAL = 1")
    wait_until(lambda: router.metric(calls, call="query") > before + 5)
