"""Work follows change: what changes no answer costs no look at a job."""

import time

import pytest

from tests.harness import wait_until
from tests.support.routing import ROUTES, copy_of, every_copy, job, route, wait_for

LOOKS = "evrouter_looks_total"


def looks_once_settled(pool, router):
    """It has seen all earlier changes, once it has routed a job that came after them."""
    copy_of(pool, pool.submit(job())[0])
    wait_until(lambda: not router.metric("evrouter_workqueue_backlog_seconds"))
    return router.metric(LOOKS)


def test_jobs_on_the_clock_wake_at_their_moment_and_not_before(make_pool, start_router):
    timed = route("timed", requirements='stringListMember("a", Sites) && time() - Since > 3600')
    # No job may wait for a poll.
    pool = make_pool(ROUTES + timed + "JOB_ROUTER_POLLING_PERIOD = 600")
    now = int(time.time())
    pool.submit(job("no", extra=f'+Sites = "b"\n+Since = {now} - $(Process)'), count=200)
    pool.submit(job("no", extra=f'+Sites = "a"\n+Since = {now}'), count=200)
    router = start_router(pool)
    # A worker evaluates the list, and jobs that wait for its answer are in no backlog.
    wait_until(lambda: router.metric("evrouter_timers") == 200)
    before = looks_once_settled(pool, router)
    assert router.metric("evrouter_timers") == 200
    due = int(time.time()) + 3
    [soon] = pool.submit(job("no", extra=f'+Sites = "a"\n+Since = {due - 3601}'))
    assert pool.job(copy_of(pool, soon))["QDate"] >= due
    assert router.metric(LOOKS) - before < 20
    pool.run("condor_rm", "-all")
    wait_until(lambda: router.metric("evrouter_timers") == 0)


def test_jobs_that_agree_share_one_test_of_a_recurring_window(make_pool, start_router):
    start = int(time.time()) + 6
    window = route("window", requirements=f'Want == "w" && (time() - {start}) % 86400 >= 0')
    pool = make_pool(ROUTES + window + "JOB_ROUTER_POLLING_PERIOD = 0.2")
    originals = pool.submit(job("w"), count=30)
    router = start_router(pool)
    wait_until(lambda: len(every_copy(pool)) == len(originals))
    assert min(copy["QDate"] for copy in pool.jobs("RoutedBy isnt undefined")) >= start
    assert router.metric(LOOKS) < 8 * len(originals)


def test_only_a_change_that_something_reads_brings_a_look(make_pool, start_router):
    pool = make_pool(ROUTES + route("pattern", requirements='regexp("^go", Stage)'))
    router = start_router(pool)
    idle = pool.submit(job("no", extra='+Stage = Inner\n+Inner = "stay"'), count=200)
    routed = pool.submit(job(), count=40)
    copies = [copy_of(pool, each) for each in routed]
    before = looks_once_settled(pool, router)
    pool.run("condor_qedit", "-constraint", "Managed is undefined", "Unread", "1")
    assert looks_once_settled(pool, router) - before < 20
    pool.run("condor_qedit", idle[0], "Inner", '"go"')
    copy_of(pool, idle[0])
    pool.run("condor_qedit", copies[0], "RemoteUserCpu", "5.0")
    wait_for(pool, routed[0], RemoteUserCpu=5)


@pytest.mark.main_path
def test_late_materialized_jobs_keep_the_log_in_use_and_mark_only_themselves(
    make_pool, start_router
):
    slow_log = "SCHEDD_JOB_QUEUE_LOG_FLUSH_DELAY = 600\nEVROUTER_RESYNC_INTERVAL = 0.3\n"
    pool = make_pool(ROUTES + slow_log)
    router = start_router(pool)
    user = pool.users[0]
    pool.run(
        "condor_submit", "-", input=job("no", extra="max_materialize = 200\nqueue 300"), user=user
    )
    wait_until(lambda: len(pool.jobs()) == 200)
    before = looks_once_settled(pool, router)
    for proc in range(5):
        pool.run("condor_rm", f"1.{proc}")
        wait_until(lambda proc=proc: pool.job(f"1.{200 + proc}"))
    assert looks_once_settled(pool, router) - before < 100
    pool.configure("EVROUTER_RESYNC_INTERVAL = 900")
    router.stop()
    router.start()
    pool.run("condor_submit", "-", input=job(extra="max_idle = 5\nqueue 3"), user=user)
    wait_until(lambda: len(every_copy(pool)) == 2 + 3)
    assert "using queries" not in router.log


@pytest.mark.main_path
def test_a_compaction_looks_at_no_job_again_and_loses_no_change(make_pool, start_router):
    pool = make_pool(ROUTES + "QUEUE_CLEAN_INTERVAL = 3")  # time to read each on a busy host
    idle = pool.submit(job("no"), count=1000)
    router = start_router(pool)

    def sequence():
        return int((pool.dir / "spool/job_queue.log").read_text().split()[1])

    def change_jobs_over(compactions):
        first = sequence()
        while sequence() < first + compactions:
            pool.run("condor_qedit", changed := idle.pop(), "Want", '"wait"')
            copy_of(pool, changed)
            pool.run("condor_rm", changed)
            time.sleep(0.25)

    # The first compaction after a submit changes the cluster's JobStatus, which brings a look.
    change_jobs_over(2)
    before = looks_once_settled(pool, router)
    change_jobs_over(3)
    # Each changed job takes a dozen looks. One sweep over the others would take far more.
    assert looks_once_settled(pool, router) - before < len(idle)
    wait_until(lambda: router.metric("evrouter_pairs") == 2)
    assert router.metric("evrouter_log_usable", log="queue") == 1
