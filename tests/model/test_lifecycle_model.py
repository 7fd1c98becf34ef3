"""The lifecycle keeps its promises under crashes, stale reads and users, at any point."""

import itertools

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from evrouter.config.hooks import HookType
from evrouter.pairs.pair import status_of
from evrouter.userlog.events import FINAL_EVENTS, Kind
from tests.model.world import COMPLETED, HELD, IDLE, JOB, REMOVED, RUNNING, Router, Schedd
from tests.support.settings import settings

HOOKS = {
    "JOB_ROUTER_HOOK_KEYWORD": "K",
    **{f"K_HOOK_{name}": "/hook" for name in ("TRANSLATE_JOB", "JOB_FINALIZE", "JOB_CLEANUP")},
}
SETTINGS = {False: settings(), True: settings(**HOOKS)}


# Stopping the job for good is rare, so that most runs get far.
EVENTS = [
    *["router_crashes", "schedd_tidies", "copy_runs", "copy_completes", "user_releases"] * 4,
    *["user_holds", "job_starts_here", "job_leaves_here", "nothing"] * 3,
    *["copy_is_evicted", "copy_is_held", "copy_is_removed"] * 2,
    *["user_removes", "rival_claims", "job_completes_here"],
]


def test_the_model_has_its_hooks():
    hooks = SETTINGS[True].hooks.chosen_by(None).hooks
    assert set(hooks) == {HookType.TRANSLATE, HookType.FINALIZE, HookType.CLEANUP}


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

    @rule(
        moves=st.sampled_from(range(16)),
        news=st.sampled_from(["at rest", "at rest", "always", "lost"]),
        event=st.sampled_from(EVENTS),
    )
    def router_works_until(self, moves, news, event):
        self.work(moves, news)
        getattr(self, event)()

    def work(self, moves, news="at rest"):
        """Events that are late or lost leave its view stale. Repeated ones refresh it early."""
        for _ in range(moves):
            if news == "always" or (news == "at rest" and self.router.resting):
                self.router.catch_up()
            self.router.advance()
            self.promises_hold()

    def original_is(self, *statuses):
        return self.schedd.original and status_of(self.schedd.original) in statuses

    def nothing(self):
        pass

    def router_crashes(self):
        self.router = Router(self.schedd, self.settings, self.verdicts)

    def schedd_tidies(self):
        self.schedd.tidy()

    def job_starts_here(self):
        if self.original_is(IDLE) and not self.schedd.external:
            self.schedd.write(JOB, "JobStatus", "2")
            self.schedd.runs_here = True

    def job_leaves_here(self, status=IDLE):
        if self.schedd.runs_here and self.original_is(RUNNING):
            self.schedd.runs_here = False
            self.schedd.write(JOB, "JobStatus", str(status))

    def job_completes_here(self):
        if self.schedd.runs_here and self.original_is(RUNNING):
            self.job_leaves_here(COMPLETED)
            self.schedd.log.append(Kind.TERMINATE)

    def rival_claims(self):
        """The stock router, under another name, in one transaction."""
        if self.original_is(IDLE) and not self.schedd.external:
            self.schedd.write(JOB, "Managed", '"External"')
            self.schedd.write(JOB, "ManagedManager", '"rival"')
            self.rival = True

    def user_removes(self):
        routed = self.original_is(COMPLETED) and self.schedd.original.get("ExitCode")
        if routed or self.original_is(IDLE, RUNNING, HELD):
            self.removed, self.held = True, False
            self.schedd.remove(JOB)

    def user_holds(self):
        if self.original_is(IDLE, RUNNING):
            self.held = True
            self.schedd.hold(JOB)

    def user_releases(self):
        if self.original_is(HELD):
            self.held = False
            self.schedd.write(JOB, "JobStatus", "1")
            self.schedd.original.discard("HoldReasonCode")

    def copy_becomes(self, status):
        for copy in self.schedd.copies(IDLE, RUNNING, HELD):
            self.schedd.write(copy, "JobStatus", str(status))

    def copy_runs(self):
        self.copy_becomes(RUNNING)

    def copy_is_evicted(self):
        self.copy_becomes(IDLE)

    def copy_is_removed(self):
        self.copy_becomes(REMOVED)

    def copy_is_held(self):
        for copy in self.schedd.copies(IDLE, RUNNING):
            self.schedd.hold(copy)

    def copy_completes(self):
        for copy in self.schedd.copies(IDLE, RUNNING, HELD):
            self.schedd.write(copy, "ExitCode", "7")
            self.copy_becomes(COMPLETED)
            self.schedd.unclaimed_results += 1

    @invariant()
    def promises_hold(self):
        if self.router is None:
            return
        schedd, live = self.schedd, self.schedd.copies(IDLE, RUNNING, HELD)
        assert len(live) <= 1
        assert not (live and schedd.runs_here), "it runs here and has a copy"
        assert not (live and schedd.unclaimed_results), "finished work is being run again"
        assert sum(kind in FINAL_EVENTS for kind in schedd.log) <= 1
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
            self.user_releases()
            self.job_completes_here()
            self.copy_completes()
            schedd.tidy()
            self.work(60, "always")
        assert schedd.ads == {}
        assert sum(kind in FINAL_EVENTS for kind in schedd.log) == 1
        last = schedd.left[JOB]
        assert status_of(last) == (REMOVED if self.removed else COMPLETED)
        assert self.removed or not schedd.unclaimed_results or last.get("ExitCode") == "7"


TestLifecycle = Lifecycle.TestCase
TestLifecycle.settings = hypothesis.settings(
    max_examples=1000, stateful_step_count=40, derandomize=True, database=None, deadline=None
)
