"""Feed jobs to a pool while faults strike, let it settle, and check every guarantee."""

import random
import re
import time
from collections import Counter

from tests.faults import faults
from tests.harness.errors import PoolError
from tests.support.hooks import ECHO_AD, add_hooks, keyword
from tests.support.invariants import KEEP_QUEUE_LOGS, violations
from tests.support.routing import every_copy, job, route

LIMITS = {"small": 20, "large": 150}
CONFIG = (
    KEEP_QUEUE_LOGS
    + """
SCHEDD_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 1
PERIODIC_EXPR_TIMESLICE = 0.1
MAX_HISTORY_LOG = 2000000000
QUEUE_CLEAN_INTERVAL = 45
EVROUTER_COOL_DOWN = 0.5
EVROUTER_UPDATE_INTERVAL = 1
JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE = 100
"""
    + "".join(
        route(
            name,
            f"SET Requirements true\nMaxJobs = {limit}\nFailureRateThreshold = 100\n"
            'EVALSET Mine regexp("[.]", Args)',
            "scheduler",
            "true",
        )
        for name, limit in LIMITS.items()
    )
)
_BACKLOG = 400


class Chaos:
    def __init__(self, pool, router, seed):
        self.pool, self.router, self.rng = pool, router, random.Random(seed)
        self.event_log = pool.dir / "log/EventLog"
        self.originals, self.struck = [], Counter()
        # Jobs that a user has stopped, and that may therefore get another copy.
        self.disturbed = set()
        # A killed schedd forgets its last seconds, and runs those same copies again.
        self._forgotten = set()
        self._runs = pool.dir / "runs"
        self._runs.touch()
        self._runs.chmod(0o666)
        self._work = pool.script("work", f'echo "$1" >> {self._runs}; exit $2')

    @staticmethod
    def configure(pool):
        flaky = "[ $(($$ % 7)) != 0 ] || exit 75"
        hooks = {"translate": f"{flaky}; {ECHO_AD}", "finalize": f"{flaky}; echo Seen = 1"}
        add_hooks(pool, "K", **hooks, update="echo Note = 1", cleanup=flaky)
        pool.configure("EVROUTER_HOOK_ATTEMPTS = 8")

    def restart_router(self):
        self.router.start()

    def submit(self, count):
        """Waits for room, so that faults meet jobs in every state, not only waiting ones."""
        while self.queued() > _BACKLOG:
            time.sleep(0.2)
        extra = f"executable = {self._work}\narguments = $(Cluster).$(Process) $(Process)\n"
        extra += keyword("K") if self.rng.random() < 0.3 else ""
        self.originals += self.pool.submit(
            job(extra=extra), self.rng.choice(self.pool.users), count
        )

    def strike(self, choices=faults.ALL):
        time.sleep(self.rng.choice([0.02, 0.2, 1]) * self.rng.random())
        fault = self.rng.choice(choices)
        fault(self)
        if fault is faults.kill_schedd:
            self._forgotten.update(self._ids("RoutedBy is undefined"))
        self.struck[fault.__name__] += 1

    def pick(self, constraint):
        chosen = self.rng.choice(self._ids(f"{constraint} && JobStatus <= 2") or ["0.0"])
        ad = self.pool.job(chosen) if chosen != "0.0" else None
        self.disturbed.add(ad.get("RoutedFromJobId", chosen) if ad else chosen)
        return chosen if ad else "2147483647.0"

    def try_on(self, tool, job_id):
        self.pool.run(tool, job_id, check=False)

    def queued(self):
        totals = self.pool.run("condor_q", "-allusers", "-totals").stdout
        return int(re.search(r"(\d+) jobs", totals)[1])

    def settle(self, patience=90):
        """Returns the broken promises."""
        last, since = None, time.monotonic()
        while left := self.queued():
            if left != last:
                last, since = left, time.monotonic()
            elif time.monotonic() - since > patience:
                stuck = self.pool.run(
                    "condor_q",
                    "-allusers",
                    "-af:j",
                    "JobStatus",
                    "Managed",
                    "RoutedFromJobId",
                    "HoldReason",
                )
                return [f"2: these never left the queue:\n{stuck.stdout}"]
            time.sleep(0.5)
        if not self.router.running:
            raise PoolError(f"evrouter has exited:\n{self.router.log[-2000:]}")
        again = self.disturbed | self._forgotten
        found = violations(self.pool, limits=LIMITS, runs=self._runs, rerun_allowed=again)
        copies = Counter(every_copy(self.pool))
        undisturbed = set(self.originals) - self.disturbed
        found += [
            f"3: {each} got {copies[each]} copies" for each in undisturbed if copies[each] != 1
        ]
        never_ran = undisturbed - set(self._runs.read_text().split())
        found += [f"2: {each} was lost" for each in sorted(never_ran)]
        return found + ["evrouter logged a traceback"] * ("Traceback" in self.router.log)

    def _ids(self, constraint):
        listed = self.pool.run(
            "condor_q", "-allusers", "-constraint", constraint, "-af:j", "ProcId"
        )
        return [line.split()[0] for line in listed.stdout.splitlines()]
