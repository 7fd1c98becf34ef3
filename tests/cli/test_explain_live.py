"""`explain JOB` gives the true reason, whatever it is."""

import pytest

from tests.harness import wait_until
from tests.support.commands import explained, report, text
from tests.support.routing import IMPERSONATE, NO_QUEUE_LOG, ROUTES, copy_of, job, route, wait_for

LIMITED = (
    route("one", "MaxJobs = 1\n  SET RequestMemory 4096")
    + route("lazy", "MaxIdleJobs = 0")
    + route("big", requirements='Want == "big" && RequestCpus > 8')
)


@pytest.mark.main_path
@pytest.mark.parametrize("source", ["", NO_QUEUE_LOG], ids=["log", "queries"])
def test_routed_waiting_and_ignored_jobs(make_pool, start_router, source):
    constraint = 'JOB_ROUTER_SOURCE_JOB_CONSTRAINT = Want != "other"\n'
    pool = make_pool(ROUTES + LIMITED + constraint + source)
    router = start_router(pool)

    [first] = pool.submit(job("one", extra="request_memory = 100"))
    copy = copy_of(pool, first)
    for either in (first, copy):
        answer = explained(router, either, "routed")
        assert (answer["job"], answer["copy"], answer["route"]) == (first, copy, "one")
    [change] = [c for c in answer["changes"]["changes"] if c["attribute"] == "RequestMemory"]
    assert (change["before"], change["after"]) == ("100", "4096")
    lines = (pool.dir / "config.d/50-local").read_text().splitlines()
    assert change["where"].endswith(str(lines.index("  SET RequestMemory 4096") + 1))
    assert "RequestMemory: 100 -> 4096" in text(router, "explain", first)

    [second] = pool.submit(job("one"))
    assert "MaxJobs (1 of 1)" in explained(router, second, "max_jobs")["summary"]
    [lazy] = pool.submit(job("lazy"))
    assert "MaxIdleJobs (0 of 0)" in explained(router, lazy, "max_idle_jobs")["summary"]

    [small] = pool.submit(job("big", extra="request_cpus = 2"))
    tests = {each["name"]: each for each in explained(router, small, "no_route")["routes"]}
    assert tests["big"]["failing"] == [
        {"clause": "RequestCpus > 8", "value": "false", "attributes": {"RequestCpus": "2"}}
    ]
    assert "RequestCpus = 2" in text(router, "explain", small)

    [other] = pool.submit(job("other"))
    assert report(router, "explain", other)["reason"] == "source_constraint"
    [held] = pool.submit(job(extra="hold = true"))
    assert "submitted on hold" in explained(router, held, "held")["summary"]
    [spooling] = pool.submit(job(extra="hold = true"))
    pool.run("condor_qedit", spooling, "HoldReasonCode", "16")
    assert "still spooling" in explained(router, spooling, "spooling")["summary"]
    [local] = pool.submit(job(extra="universe = local"))
    assert "EVROUTER_CLAIM_ANY_UNIVERSE" in explained(router, local, "unclaimable")["summary"]

    text(router, "pause", "lazy")
    assert "paused" in explained(router, lazy, "paused")["summary"]
    assert router.cli("explain", "999.0").returncode == 4

    pool.stop_schedd()
    assert report(router, "explain", first)["reason"] == "routed"


def test_failures_of_hooks_and_of_the_schedd(make_pool, start_router):
    pool = make_pool(
        ROUTES
        + route("refused", "SET Forbidden true")
        + "SUBMIT_REQUIREMENT_NAMES = Allowed\nSUBMIT_REQUIREMENT_Allowed = Forbidden =!= true\n"
        + 'SUBMIT_REQUIREMENT_Allowed_REASON = "the site forbids it"\n'
        + "EVROUTER_COOL_DOWN = 600\nEVROUTER_HOOK_ATTEMPTS = 1\n"
    )
    hooks = {
        "BAD": r"printf 'no \033[2J quota left' >&2; exit 3",
        "NO": "echo 'not on Sundays' >&2; exit 77",
        "SLOW": "exec sleep 600",
    }
    for keyword, body in hooks.items():
        pool.configure(f"{keyword}_HOOK_TRANSLATE_JOB = {pool.script(keyword, body)}")
    router = start_router(pool)
    bad, no, slow = (pool.submit(job(extra=f'+HookKeyword = "{name}"'))[0] for name in hooks)
    [refused] = pool.submit(job("refused"))

    answer = explained(router, bad, "cooling_down")
    assert "BAD_HOOK_TRANSLATE_JOB" in answer["summary"] and "quota left" in answer["summary"]
    # `explain` leaves the history out if the disk is slow.
    history = wait_until(lambda: report(router, "explain", bad)["history"])
    assert "translate hook failed" in [event["what"] for event in history]
    assert "\x1b" not in text(router, "explain", bad) + str(answer["summary"])
    assert "not on Sundays" in explained(router, no, "held")["summary"]
    wait_until(
        lambda: "Under way: the translate hook" in explained(router, slow, "routing")["notes"]
    )
    assert "the site forbids it" in explained(router, refused, "cooling_down")["summary"]

    by_keyword = {hook["keyword"]: hook for hook in report(router, "status")["hooks"]}
    assert (by_keyword["BAD"]["attempts"], by_keyword["BAD"]["failures"]) == (1, 1)
    assert (by_keyword["SLOW"]["running"], by_keyword["SLOW"]["limit"]) == (1, 64)


def test_a_throttled_route_the_routers_limit_and_secrets(make_pool, start_router):
    flaky = route("flaky", "FailureRateThreshold = 0.0001\n  SET Forbidden true")
    nosy = route("nosy", "COPY ClaimId Leak", requirements='ClaimId == "x" && TransferKey == "x"')
    pool = make_pool(
        ROUTES
        + flaky
        + nosy
        + "SUBMIT_REQUIREMENT_NAMES = Allowed\nSUBMIT_REQUIREMENT_Allowed = Forbidden =!= true\n"
        + "EVROUTER_THROTTLE_INTERVAL = 3\nEVROUTER_COOL_DOWN = 0.1\nJOB_ROUTER_MAX_JOBS = 1\n"
    )
    router = start_router(pool)
    failing = pool.submit(job("flaky"), count=3)
    assert "FailureRateThreshold" in explained(router, failing[0], "throttled")["summary"]
    pool.run("condor_rm", *failing)
    wait_until(lambda: not pool.jobs())

    [first] = pool.submit(job(extra='+ClaimId = "s3cret"\n+TransferKey = "s3cret"'))
    wait_for(pool, first, Managed="External")
    [second] = pool.submit(job())
    summary = explained(router, second, "router_max_jobs")["summary"]
    assert "JOB_ROUTER_MAX_JOBS (1 of 1)" in summary
    shown = text(router, "explain", first)
    assert "ClaimId" in shown and "s3cret" not in shown


def test_a_copy_in_a_second_schedd_may_have_an_originals_id(make_pool, start_router):
    far = make_pool(IMPERSONATE)
    pool = make_pool(ROUTES + f"JOB_ROUTER_SCHEDD2_SPOOL = {far.dir}/spool\n")
    router = start_router(pool)
    [unmatched] = pool.submit(job("nothing"))
    [original] = pool.submit(job())
    assert copy_of(pool, original, destination=far) == unmatched
    assert report(router, "explain", unmatched)["reason"] == "no_route"
    assert report(router, "explain", "--copy", unmatched)["job"] == original
    assert report(router, "history", "--copy", unmatched)["job"] == original
    assert [each["name"] for each in report(router, "status")["schedds"]] == ["schedd1", "schedd2"]


def test_a_write_that_the_schedd_keeps_refusing_shows_as_stuck(make_pool, start_router):
    fixed = "IMMUTABLE_JOB_ATTRS = Managed\nPROTECTED_JOB_ATTRS = Managed\n"
    pool = make_pool(ROUTES + fixed + "MAX_JOB_MIRROR_UPDATE_LAG = 0.2\n")
    router = start_router(pool)
    [original] = pool.submit(job(extra='+Managed = "Schedd"'))
    [row] = wait_until(lambda: report(router, "jobs", "--stuck"))
    assert (row["job"], row["stuck"]) == (original, True)
    assert report(router, "status")["stuck"] == {"count": 1, "jobs": [original]}
    shown = text(router, "explain", original)
    assert "Retried for" in shown and "writing to the schedd (claim)" in shown
    assert "immutable attribute Managed" in shown
