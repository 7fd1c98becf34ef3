"""The lifecycle keeps its promises under crashes, stale reads and users, at any point."""

import itertools

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from evrouter.pairs.pair import status_of
from evrouter.userlog.events import Kind
from tests.model.world import COMPLETED, FINAL, HELD, IDLE, JOB, REMOVED, RUNNING, Router, Schedd
from tests.support.settings import settings

HOOKS = {
    "JOB_ROUTER_HOOK_KEYWORD": "K",
    **{f"K_HOOK_{name}": "/hook" for name in ("TRANSLATE_JOB", "JOB_FINALIZE", "JOB_CLEANUP")},
}
SETTINGS = {False: settings(), True: settings(**HOOKS)}


def original_is(*statuses):
    return precondition(lambda m: m.schedd.original and status_of(m.schedd.original) in statuses)


def copy_is(*statuses):
    return precondition(lambda m: m.schedd.copies(*statuses))


class Lifecycle(RuleBasedStateMachine):
    router = None

    @initialize(
        hooks=st.booleans(),
        verdicts=st.lists(st.sampled_from(["ok", "ok", "fail", "refuse"]), max_size=4),
    )
    def start(self, hooks, verdicts):
        self.schedd = Schedd()
        self.settings = SETTINGS[hooks]
        self.verdicts = itertools.chain(verdicts, itertools.repeat("ok"))
        self.router = Router(self.schedd, self.settings, self.verdicts)
        self.removed = self.rival = self.held = False

    @rule(steps=st.sampled_from([1, 2, 3, 5, 8, 13, 21, 40]), sees_news=st.booleans())
    def router_works(self, steps, sees_news):
        """Without news its view is stale: events were lost, or are late. More news is harmless."""
        for _ in range(steps):
            if sees_news and self.router.resting:
                self.router.catch_up()
            self.router.advance()
            self.promises_hold()

    @rule()
    def router_crashes(self):
        self.router = Router(self.schedd, self.settings, self.verdicts)

    @rule()
    def schedd_tidies(self):
        self.schedd.tidy()

    @original_is(IDLE)
    @rule()
    def job_starts_here(self):
        if not self.schedd.external:
            self.schedd.write(JOB, "JobStatus", "2")
            self.schedd.runs_here = True

    @precondition(lambda m: m.schedd.runs_here and status_of(m.schedd.original) == RUNNING)
    @rule(completes=st.booleans())
    def job_stops_here(self, completes):
        self.schedd.runs_here = False
        self.schedd.write(JOB, "JobStatus", "4" if completes else "1")
        if completes:
            self.schedd.log.append(Kind.TERMINATE)
            self.schedd.write(JOB, "JobAbortEventLogged", "1")

    @original_is(IDLE)
    @rule()
    def stock_router_of_another_name_claims(self):
        if not self.schedd.external:
            self.schedd.write(JOB, "Managed", '"External"')
            self.schedd.write(JOB, "ManagedManager", '"rival"')
            self.rival = True

    @original_is(IDLE, RUNNING, HELD)
    @rule()
    def user_removes(self):
        self.removed, self.held = True, False
        self.schedd.remove(JOB)

    @original_is(IDLE, RUNNING)
    @rule()
    def user_holds(self):
        self.held = True
        self.schedd.hold(JOB)

    @original_is(HELD)
    @rule()
    def user_releases(self):
        self.held = False
        self.schedd.write(JOB, "JobStatus", "1")
        self.schedd.original.discard("HoldReasonCode")

    @copy_is(IDLE, RUNNING, HELD)
    @rule(status=st.sampled_from([IDLE, RUNNING, RUNNING, HELD, COMPLETED, COMPLETED, REMOVED]))
    def copy_changes(self, status):
        [copy] = self.schedd.copies(IDLE, RUNNING, HELD)
        if status == HELD:
            self.schedd.hold(copy)
        else:
            self.schedd.write(copy, "JobStatus", str(status))
        if status == COMPLETED:
            self.schedd.write(copy, "ExitCode", "7")
            # A job that its user stops as it finishes is one that they have chosen to run again.
            stopping = self.held or self.router.memory.ending
            self.schedd.unclaimed_results += not stopping

    @invariant()
    def promises_hold(self):
        if self.router is None:
            return
        schedd, live = self.schedd, self.schedd.copies(IDLE, RUNNING, HELD)
        assert len(live) <= 1
        assert not (live and schedd.runs_here), "it runs here and has a copy"
        assert not (live and schedd.unclaimed_results), "finished work is being run again"
        assert sum(kind in FINAL for kind in schedd.log) <= 1
        if schedd.original:
            assert not live or schedd.external, "it has a copy and could start here"
            assert not self.rival or schedd.original.string("ManagedManager") == "rival"
            assert not self.rival or (schedd.external and not live)
            assert not self.held or status_of(schedd.original) == HELD, "a user's hold was undone"

    def teardown(self):
        """Left in peace, every claim ends and every result arrives."""
        if self.router is None or self.rival:
            return
        schedd = self.schedd
        for _ in range(12):
            if schedd.original and status_of(schedd.original) == HELD:
                self.user_releases()
            if schedd.runs_here and status_of(schedd.original) == RUNNING:
                self.job_stops_here(completes=True)
            if schedd.copies(IDLE, RUNNING, HELD):
                self.copy_changes(COMPLETED)
            schedd.tidy()
            self.router.catch_up()
            self.router_works(60, sees_news=True)
        assert schedd.ads == {}
        assert sum(kind in FINAL for kind in schedd.log) == 1
        last = schedd.left[JOB]
        assert status_of(last) == (REMOVED if self.removed else COMPLETED)
        assert self.removed or not schedd.unclaimed_results or last.get("ExitCode") == "7"


TestLifecycle = Lifecycle.TestCase
TestLifecycle.settings = hypothesis.settings(
    max_examples=300, stateful_step_count=40, derandomize=True, database=None, deadline=None
)
