"""No owner, route or sweep starves another."""

import pwd

import pytest

from tests.harness import wait_until
from tests.harness.accounts import make_folder
from tests.support.commands import text
from tests.support.processes import patched
from tests.support.routing import ROUTES, copy_of, events, finished, job, route

pytestmark = pytest.mark.two_accounts


def test_owners_take_turns_at_a_full_route_and_each_goes_by_priority(make_pool, start_router):
    pool = make_pool(route("one", "MaxJobs = 1"))
    router = start_router(pool)
    text(router, "pause", "one")
    ann, bob = pool.users[:2]
    low = pool.submit(job("one"), ann, 3)
    [high] = pool.submit(job("one", extra="priority = 5"), ann)
    bobs = pool.submit(job("one"), bob, 2)
    wait_until(lambda: router.metric("evrouter_waiting_jobs") == 6)
    text(router, "resume", "one")
    order = []
    while len(order) < 6:
        # A removed copy can stay in the queue for a moment longer than its original.
        [copy] = wait_until(lambda: pool.jobs("RoutedBy isnt undefined && JobStatus != 3"))
        order.append(copy["RoutedFromJobId"])
        pool.run("condor_rm", order[-1])
        finished(pool, order[-1])
    assert order == [high, bobs[0], low[0], bobs[1], low[1], low[2]]


def many_owners(pool, count):
    spare = [entry.pw_name for entry in pwd.getpwall() if entry.pw_uid > 1 and entry.pw_gid]
    users = [name for name in spare if name not in (*pool.users, "nobody")][:count]
    for user in users:
        make_folder(pool.home(user), user)
    return users


@pytest.mark.parametrize("what", ["lookup", "log"])
def test_owners_whose_accounts_or_logs_hang_delay_nobody_else(
    make_pool, start_router, tmp_path, what
):
    pool = make_pool(ROUTES + "ALLOW_WRITE = *\nEVROUTER_MAX_WORKERS = 2")
    slow = many_owners(pool, 8)
    module, function = {"lookup": ("pwd", "getpwnam"), "log": ("os", "open")}[what]
    hang = f"""
import {module}, time
def hanging(name, *more, real={module}.{function}, **named):
    if any(each in str(name).split("/") for each in {slow}):
        time.sleep(600)
    return real(name, *more, **named)
{module}.{function} = hanging
"""
    router = start_router(pool, env=patched(tmp_path, hang))
    for user in slow:
        pool.submit(job("run"), user)
    wait_until(lambda: router.metric("evrouter_workqueue_in_progress") == len(slow))
    wait_until(lambda: not pool.jobs("RoutedBy isnt undefined && JobStatus != 4"))
    [original] = pool.submit(job("run"))
    finished(pool, original, 30)
    assert events(pool.home() / "job.log", original) == [0, 1, 5]
    assert router.metric("evrouter_workqueue_in_progress") >= len(slow) == 8
    assert text(router, "status")


def test_one_owners_transfers_leave_slots_for_others(make_pool, start_router, tmp_path):
    pool = make_pool(route("box", "JobShouldBeSandboxed = true\nMaxIdleJobs = 99"))
    ann, bob = pool.users[:2]
    hang = f"""
import os, time
def hanging(path, real=os.listdir):
    if "/home/{ann}/" in str(path):
        time.sleep(600)
    return real(path)
os.listdir = hanging
"""
    router = start_router(pool, env=patched(tmp_path, hang))
    pool.run("mkdir", "in", user=ann)
    files = "should_transfer_files = yes\n"
    pool.submit(job("box", extra=files + "transfer_input_files = in/"), ann, 20)
    wait_until(lambda: router.metric("evrouter_workqueue_in_progress") == 20)
    copy_of(pool, pool.submit(job("box", extra=files), bob)[0])
    assert router.metric("evrouter_jobs_routed_total") <= 1
