"""From the stock router to evrouter and back, with jobs in every state."""

import pytest

from tests.harness import wait_until
from tests.support.hooks import GATE, add_hooks
from tests.support.invariants import violations
from tests.support.routing import ROUTES, copy_of, events, every_copy, finished, job, wait_for


class Generation:
    """Jobs routed by one router: one idle, one running, one that ends between two routers."""

    def __init__(self, pool, name):
        self.pool, self.name = pool, name
        gate = pool.script("gate", 'until [ -e "$1" ]; do sleep 0.1; done; exit 5')
        [self.idle] = pool.submit(job())
        self.running, self.ending = (
            pool.submit(job("run", extra=f"executable = {gate}\narguments = {name}-{each}"))[0]
            for each in ("running", "ending")
        )
        self.jobs = [self.idle, self.running, self.ending]
        self.copies = {each: copy_of(pool, each) for each in self.jobs}
        for each in (self.running, self.ending):
            wait_for(pool, each, JobStatus=2)

    def end_between_routers(self):
        (self.pool.home() / f"{self.name}-ending").touch()
        wait_for(self.pool, self.copies[self.ending], JobStatus=4)

    def see_out(self):
        pool = self.pool
        assert finished(pool, self.ending)["ExitCode"] == 5
        (pool.home() / f"{self.name}-running").touch()
        assert finished(pool, self.running)["ExitCode"] == 5
        pool.run("condor_rm", self.idle)
        assert finished(pool, self.copies[self.idle])["JobStatus"] == 3
        finished(pool, self.idle)
        logged = [events(pool.home() / "job.log", each) for each in self.jobs]
        assert logged == [[0, 9], [0, 1, 5], [0, 1, 5]]


@pytest.mark.main_path
def test_stock_to_evrouter_to_stock(make_pool, start_router):
    pool = make_pool(ROUTES + "JOB_ROUTER_POLLING_PERIOD = 1")
    pool.start_stock_router()
    first = Generation(pool, "first")
    pool.stop_stock_router()
    first.end_between_routers()

    router = start_router(pool)
    first.see_out()
    second = Generation(pool, "second")
    shown = pool.run("condor_router_q", "-allusers", "-af:j", "RoutedFromJobId").stdout.splitlines()
    assert {f"{copy} {original}" for original, copy in second.copies.items()} <= set(shown)
    router.stop()
    second.end_between_routers()

    pool.start_stock_router()
    second.see_out()
    assert every_copy(pool) == sorted(first.jobs + second.jobs)
    wait_until(lambda: not pool.jobs())
    assert violations(pool) == []


def test_both_routers_make_the_same_copy_and_leave_the_same_original(make_pool, start_router):
    pool = make_pool(ROUTES + "JOB_ROUTER_POLLING_PERIOD = 1")
    gate = pool.script("gate", f"{GATE}; rm go")

    def route_one():
        [job_id] = pool.submit(job("run", extra=f"executable = {gate}\n+ChirpNote = 1"))
        wait_for(pool, job_id, JobStatus=2)  # the stock router can miss a short run
        (pool.home() / "go").touch()
        original = finished(pool, job_id)
        copy = finished(pool, original["RoutedToJobId"])
        return [{k: v for k, v in ad.items() if v is not None} for ad in (original, copy)]

    pool.start_stock_router()
    theirs = route_one()
    pool.stop_stock_router()
    start_router(pool)
    ours = route_one()
    only_ours = {
        "EvrouterRoutingId",
        "EvrouterInherited",
        "EvrouterFixedByRoute",
        "JobAbortEventLogged",
    }
    for their_ad, our_ad in zip(theirs, ours, strict=True):
        assert their_ad.keys() - our_ad.keys() == set()
        assert our_ad.keys() - their_ad.keys() <= only_ours
        differing = {name for name, value in their_ad.items() if our_ad[name] != value}
        assert {
            name for name in differing if not name.endswith(("Date", "Id", "Time", "Bday"))
        } <= {
            *("EnteredCurrentStatus", "JobFinishedHookDone", "Pid", "RemoteUserCpu", "RemoteSysCpu")
        }


def test_stock_can_remove_a_copy_that_was_made_for_a_cleanup_hook(make_pool, start_router):
    pool = make_pool(ROUTES + "JOB_ROUTER_POLLING_PERIOD = 1\nJOB_ROUTER_HOOK_KEYWORD = K")
    add_hooks(pool, "K", cleanup="true")
    router = start_router(pool)
    [original] = pool.submit(job())
    copy = copy_of(pool, original)
    router.stop()
    pool.start_stock_router()
    pool.run("condor_hold", original)
    assert finished(pool, copy)["JobStatus"] == 3
    wait_for(pool, original, Managed="Schedd")
    pool.run("condor_release", original)
    copy_of(pool, original, other_than=copy)
