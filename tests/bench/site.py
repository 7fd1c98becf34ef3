"""A fresh pool with one of the routers, and the jobs that benchmarks give it."""

import contextlib
import functools
import random
import shutil
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.bench.meters import CpuShare, Submits
from tests.harness import Pool, Router, find_condor, wait_until
from tests.support.routing import job, route

STOCK, STOCK_DEFAULT, EVROUTER = "stock, 1 s poll", "stock, 10 s poll", "evrouter"
LARGE_QUEUE = 100_000

# HTCondor's defaults in place of the test pool's short waits, and no limit in the way.
CONFIG = """
UPDATE_INTERVAL = 300
SCHEDD_MIN_INTERVAL = 5
EVENT_LOG_FORMAT_OPTIONS = ISO_DATE SUB_SECOND
EVENT_LOG_MAX_SIZE = 2000000000
MAX_JOBS_PER_OWNER = 1000000
MAX_JOBS_PER_SUBMISSION = 1000000
JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE = 1000000
JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE = 1000000
""" + route("wait", 'SET Site "bench"\nEVALSET Memory2 RequestMemory * 2')


# What `getenv = true` adds. With it, an ad has about 7 KB.
_ENVIRONMENT = " ".join(f"VARIABLE_{n}=/opt/software/package-{n}/{'x' * 60}" for n in range(50))


def idle_job(want="wait", extra=""):
    lines = f'log =\narguments = $(Cluster) $(Process)\nenvironment = "{_ENVIRONMENT}"\n'
    return job(want, extra=lines + extra)


class Site:
    def __init__(self, pool, router_name):
        self.pool, self.router_name = pool, router_name
        self.router = Router(pool) if router_name == EVROUTER else None
        self.submits = Submits(pool)

    def start_router(self):
        if self.router:
            self.router.start(wait=False)
            self.router.wait_ready(600)
        elif self.router_name:
            self.pool.start_stock_router()
            wait_until(lambda: "candidate jobs" in self.pool.daemon_log("JobRouterLog"), 300)

    def settle(self):
        """Until the router has done what its start brought on."""
        self.start_router()
        while self.router and CpuShare(self.router_pid).after(1) > 1:
            pass
        time.sleep(0 if self.router else 5)

    @property
    def router_pid(self):
        if self.router:
            return self.router.pid
        return int((self.pool.dir / "run/job_router.pid").read_text())

    def copies(self, originals, tool=("condor_q", "-allusers")):
        """Each original's copy. Fails unless every one was routed exactly once."""
        only = ("-constraint", "RoutedFromJobId isnt undefined", "-af:j", "RoutedFromJobId")
        rows = [line.split() for line in self.pool.run(*tool, *only).stdout.splitlines()]
        if Counter(original for _, original in rows) != Counter(originals):
            raise AssertionError(f"{self.router_name} did not route every job exactly once")
        return {original: copy for copy, original in rows}

    def trickle(self, count, gap, description=None):
        """Submit single jobs `gap` seconds apart on average."""
        rng, due, originals = random.Random(1), time.monotonic(), []
        for _ in range(count):
            due += gap * rng.uniform(0.5, 1.5)
            time.sleep(max(due - time.monotonic(), 0))
            originals += self.pool.submit(description or idle_job())
        return originals

    def median_latency_ms(self, originals):
        at = self.submits.time_of
        return 1000 * statistics.median(at(c) - at(o) for o, c in self.copies(originals).items())

    def release_rate(self, originals):
        """Jobs a second, from `condor_release` to the last copy."""
        time.sleep(2)
        before, started = self.submits.read(), time.time()
        self.pool.run("condor_release", "-all")
        self.submits.wait_for(before + len(originals))
        last = max(map(self.submits.time_of, self.copies(originals).values()))
        return len(originals) / (last - started)


@contextlib.contextmanager
def site(router_name, config="", queue=None):
    """`queue` is a function that fills a pool. Its result is kept for all pools that ask for it."""
    period = "JOB_ROUTER_POLLING_PERIOD = 1\n" if router_name == STOCK else ""
    pool = Pool(find_condor(), CONFIG + period + config)
    if queue:
        spool = pool.dir / "spool"
        shutil.chown(shutil.copy(_queue_log(queue)[1], spool), spool.owner(), spool.group())
    with pool:
        place = Site(pool, router_name)
        try:
            yield place
        finally:
            if place.router and place.router.running:
                place.router.stop()
        if place.router and "Traceback" in place.router.log:
            raise AssertionError(place.router.log.partition("Traceback")[2][:3000])


def large_queue(pool):
    """100,000 idle jobs that no route wants, in 100 clusters."""
    for number in range(100):
        user = pool.users[number % len(pool.users)]
        pool.submit(idle_job("nothing"), user=user, count=LARGE_QUEUE // 100)


@functools.cache
def _queue_log(fill):
    folder = tempfile.TemporaryDirectory()
    with Pool(find_condor(), CONFIG) as pool:
        fill(pool)
        pool.stop()
        return folder, Path(shutil.copy(pool.dir / "spool/job_queue.log", folder.name))
