"""`explain` goes on to the copy: where it runs, or why it does not start."""

import shlex

import pytest

from tests.harness import wait_until
from tests.support.commands import report, text
from tests.support.routing import copy_of, job, route, wait_for

POOL = route(
    "pool", "COPY Needs Kept\n  SET Requirements MY.Kept && TARGET.Cpus >= 1\n  MaxIdleJobs = 5"
)

REJECTED_EARLIER = '\n+LastRejMatchReason = "no match found"\n+LastRejMatchTime = 1700000000\n'


def needing(expression, more=""):
    return job("pool", 600, f"+Needs = {expression}\n{more}")


def why_idle(pool, router, original):
    copy_of(pool, original)
    user = pool.users[0]
    return " ".join(
        wait_until(lambda: report(router, "explain", original, user=user).get("why_idle"))
    )


@pytest.mark.main_path
def test_the_cause_is_named_and_the_commands_work(make_pool, start_router):
    pool = make_pool(POOL + "START = TARGET.Unwelcome =!= true", startds=2)
    router = start_router(pool)
    [running] = pool.submit(needing('TARGET.Machine == "node1"', "request_cpus = 64\noutput = out"))
    wait_for(pool, running, JobStatus=2)
    copy = copy_of(pool, running)
    answer = report(router, "explain", running)
    assert answer["summary"].endswith("is running on slot1_1@node1")
    assert answer["commands"] == [
        f"condor_{tool} {copy}" for tool in ("tail", "ssh_to_job", "vacate_job")
    ]

    for needs, more, words in [
        (
            "TARGET.Cpus > 0 && TARGET.HasFpga =?= true",
            "",
            "None of the 2 slots meets TARGET.HasFpga =?= true",
        ),
        ('TARGET.Machine == "node1" && TARGET.Machine == "node2"', "", "none meets them all"),
        ("true", "+Unwelcome = true", "their START expression refuses it"),
        (
            'TARGET.Machine == "node1"',
            "",
            "1 of the 2 slots meet its Requirements, and they are busy",
        ),
    ]:
        [idle] = pool.submit(needing(needs, more))
        wait_until(lambda idle=idle, words=words: words in why_idle(pool, router, idle))
        pool.run("condor_rm", idle)
    pool.run(*shlex.split(answer["commands"][2]), user=pool.users[0])
    wait_until(lambda: pool.job(copy).get("LastVacateTime"))


def test_waiting_originals_are_named_as_what_keeps_a_copy_from_being_offered(
    make_pool, start_router
):
    pool = make_pool(POOL, startds=1)
    router = start_router(pool)
    first, *_ = pool.submit(needing("true") + REJECTED_EARLIER, count=100)
    cause = why_idle(pool, router, first)
    assert "the schedd has not offered it" in cause
    assert "95 of this user's jobs wait for a route" in cause
    assert "SCHEDD_ENABLE_PER_USER_MATCH_LIMITS" in text(router, "explain", first)


def test_the_clock_is_blamed_only_if_waiting_would_help(make_pool, start_router):
    pool = make_pool(route("late", requirements='Want == "late" && time() - QDate > 3600'))
    router = start_router(pool)
    for want, is_the_clock in (("late", True), ("other", False)):
        [original] = pool.submit(job(want))
        assert ("it depends on the time" in text(router, "explain", original)) == is_the_clock
