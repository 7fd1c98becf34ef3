"""The lifecycle keeps its promises under crashes, stale reads and users, at any point."""

import functools
import itertools
from pathlib import Path

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from evrouter.classad.job import status_of
from evrouter.lifecycle.apply import TRANSITIONS
from evrouter.lifecycle.reads import is_read
from evrouter.userlog.events import FINAL_EVENTS, Kind
from tests.model.world import (
    COMPLETED,
    EVALUATOR,
    HELD,
    IDLE,
    JOB,
    REMOVED,
    RUNNING,
    STATES_SEEN,
    NotingReads,
    Router,
    Schedd,
)
from tests.support.settings import configuration

HOOKS = {
    "JOB_ROUTER_HOOK_KEYWORD": "K",
    **{f"K_HOOK_{name}": "/hook" for name in ("TRANSLATE_JOB", "JOB_FINALIZE", "JOB_CLEANUP")},
}
ROUTES = {
    "copy": "REQUIREMENTS true\nUNIVERSE vanilla",
    "take back": "REQUIREMENTS true\nUNIVERSE vanilla\nTakeBackAfter = 300",
    "in place": "REQUIREMENTS Edits == 0\nEditJobInPlace = true\nEVALSET Edits Edits + 1",
}


@functools.cache
def configured(name, route, hooks):
    values = {"JOB_ROUTER_ROUTE_NAMES": "r", "JOB_ROUTER_ROUTE_r": ROUTES[route]}
    return configuration(JOB_ROUTER_NAME=name, **values, **HOOKS if hooks else {})


# Stopping the job for good is rare, so that most runs get far.
EVENTS = [
    *["router_crashes", "schedd_tidies", "copy_runs", "copy_completes", "user_releases"] * 4,
    *["user_holds", "job_starts_here", "job_leaves_here", "nothing"] * 3,
    *["copy_is_evicted", "copy_is_held", "copy_is_removed", "copy_runs_and_is_removed"] * 2,
    *["answer_is_lost", "user_edits", "policy_holds", "finished_copy_is_removed"] * 2,
    *["user_removes", "policy_removes", "stock_router_claims", "job_completes_here"],
]


class Lifecycle(RuleBasedStateMachine):
    routers = ()

    @initialize(
        hooks=st.booleans(),
        route=st.sampled_from(["copy", "copy", "copy", "take back", "in place"]),
        names=st.sampled_from([["jobrouter"], ["jobrouter"], ["jobrouter", "second"]]),
        verdicts=st.lists(st.sampled_from(["ok", "ok", "fail", "refuse", "refuse"]), max_size=6),
    )
    def start(self, hooks, route, names, verdicts):
        self.schedd, self.route = Schedd(), route
        self.verdicts = itertools.chain(verdicts, itertools.repeat("ok"))
        self.routers = [
            Router(self.schedd, configured(name, route, hooks), self.verdicts) for name in names
        ]
        self.removed = self.rival = self.held = False
        self.users_edits = 0

    @rule(
        which=st.integers(0, 1),
        moves=st.sampled_from(range(16)),
        news=st.sampled_from(["at rest", "at rest", "always", "lost"]),
        event=st.sampled_from(EVENTS),
    )
    def router_works_until(self, which, moves, news, event):
        self.router = self.routers[which % len(self.routers)]
        self.work(self.router, moves, news)
        getattr(self, event)()

    def work(self, router, moves, news):
        """Events that are late or lost leave its view stale. Repeated ones refresh it early."""
        for _ in range(moves):
            if news == "always" or (news == "at rest" and router.resting):
                router.catch_up()
            router.advance()
            self.promises_hold()

    def original_is(self, *statuses):
        return self.schedd.original and status_of(self.schedd.original) in statuses

    def nothing(self):
        pass

    def router_crashes(self):
        fresh = Router(self.schedd, self.router.configuration, self.verdicts)
        self.routers[self.routers.index(self.router)] = fresh

    def answer_is_lost(self):
        self.router.loses_answer = True

    def user_edits(self):
        if self.schedd.original:
            self.users_edits += 1
            self.schedd.write(JOB, "Mine", str(self.users_edits))

    def policy_holds(self):
        """Once its router has seen this, a claimed job is held."""
        if self.original_is(IDLE, RUNNING) and self.schedd.copies(IDLE, RUNNING):
            self.schedd.write(JOB, "Bad", "true")
            for router in self.routers * 3:
                self.work(router, 40, "always")
                self.schedd.tidy()
            if self.schedd.original and self.schedd.external and not self.schedd.copies(COMPLETED):
                assert self.original_is(HELD, REMOVED)
            self.schedd.write(JOB, "Bad", None)

    def policy_removes(self):
        if self.original_is(IDLE, RUNNING, HELD) and not self.schedd.unclaimed_results:
            self.schedd.write(JOB, "Doomed", "true")
            self.held = False
            for router in self.routers * 3:
                self.work(router, 40, "always")
                self.schedd.tidy()
            self.removed = True
            assert self.rival or not self.original_is(IDLE, RUNNING, HELD)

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

    def stock_router_claims(self):
        """Under another name."""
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
        for copy in self.may_run(IDLE, RUNNING, HELD):
            self.schedd.write(copy, "JobStatus", str(status))

    def may_run(self, *statuses):
        """Nothing releases the hold of a copy that is being taken back."""
        copies = self.schedd.copies(*statuses)
        return [copy for copy in copies if "EvrouterTakenBackAt" not in self.schedd.ads[copy]]

    def copy_runs(self):
        for copy in self.may_run(IDLE, HELD):
            starts = self.schedd.ads[copy].integer("NumJobStarts") or 0
            self.schedd.write(copy, "NumJobStarts", str(starts + 1))
        self.copy_becomes(RUNNING)

    def copy_is_evicted(self):
        self.copy_becomes(IDLE)

    def copy_is_removed(self):
        self.copy_becomes(REMOVED)

    def finished_copy_is_removed(self):
        """Just after its original has got its result."""
        for _ in range(15 * bool(self.schedd.copies(COMPLETED))):
            if self.original_is(COMPLETED):
                for copy in self.schedd.copies(COMPLETED):
                    self.schedd.remove(copy)
                return
            self.work(self.router, 1, "always")

    def copy_runs_and_is_removed(self):
        self.copy_runs()
        self.copy_is_removed()

    def copy_is_held(self):
        for copy in self.schedd.copies(IDLE, RUNNING):
            self.schedd.hold(copy)

    def copy_completes(self):
        for copy in self.may_run(IDLE, RUNNING, HELD):
            self.schedd.write(copy, "ExitCode", "7")
            self.copy_becomes(COMPLETED)
            self.schedd.unclaimed_results += 1

    @invariant()
    def promises_hold(self):
        if not self.routers:
            return
        schedd, live = self.schedd, self.schedd.copies(IDLE, RUNNING, HELD)
        assert len(live) <= 1
        assert not (live and schedd.runs_here), "it runs here and has a copy"
        assert not (live and schedd.unclaimed_results), "finished work is being run again"
        assert sum(kind in FINAL_EVENTS for kind in schedd.log) <= 1
        for ad in schedd.ads.values():
            was_taken_back = "RoutedBy" in ad and "EvrouterTakenBackAt" in ad
            assert not was_taken_back or ad.integer("LastJobStatus") != RUNNING
        if schedd.original:
            assert not live or schedd.external, "it has a copy and could start here"
            assert not self.rival or schedd.original.string("ManagedManager") == "rival"
            assert not self.rival or (schedd.external and not live)
            assert schedd.original.integer("Edits") <= 1, "a route was applied twice"
            assert (schedd.original.integer("Mine") or 0) == self.users_edits
            assert not self.held or status_of(schedd.original) == HELD, "a user's hold was undone"

    def teardown(self):
        """Left in peace, every claim ends and every result arrives."""
        if not self.routers or self.rival:
            return
        schedd = self.schedd
        for _ in range(12):
            self.user_releases()
            self.job_completes_here()
            self.copy_completes()
            schedd.tidy()
            for router in self.routers:
                for _ in range(30):
                    self.work(router, 2, "always")
                    if self.route == "take back":
                        self.copy_runs()  # or it would be taken back for ever
            if (
                self.route == "in place"
                and self.original_is(IDLE)
                and schedd.original.integer("Edits")
            ):
                self.job_starts_here()
        assert (schedd.ads, schedd.owed) == ({}, set())
        assert sum(kind in FINAL_EVENTS for kind in schedd.log) == 1
        last = schedd.left[JOB]
        assert status_of(last) == (REMOVED if self.removed else COMPLETED)
        assert self.removed or not schedd.unclaimed_results or last.get("ExitCode") == "7"
        if last.get("ExitCode") == "7" and COMPLETED in map(
            last.integer, ("JobStatus", "LastJobStatus")
        ):
            assert (last.string("Managed"), last.get("EvrouterReason")) == ("ScheddDone", None)


def test_the_promises_hold_and_every_state_is_reached():
    budget = hypothesis.settings(max_examples=1500, stateful_step_count=40, database=None)
    run_state_machine_as_test(Lifecycle, settings=budget)
    assert set(TRANSITIONS) == STATES_SEEN
    # A change to any other attribute would not be looked at. An edit of an original always is.
    NotingReads.names.discard("mine")
    settings = configured("jobrouter", "copy", True).settings
    assert "jobstatus" in NotingReads.names
    assert {
        n for n in NotingReads.names if not is_read(n, settings, EVALUATOR, of_pair=True)
    } == set()


def test_the_manual_has_the_diagram_of_these_transitions():
    lines = sorted(
        f"    {old.__name__} --> {new.__name__}: {how}"
        for new, ways in TRANSITIONS.items()
        for how, olds in ways.items()
        for old in olds
    )
    diagram = "\n".join(["```mermaid", "stateDiagram-v2", "    [*] --> Unrouted", *lines, "```"])
    manual = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    assert diagram in manual, f"put this into the manual:\n{diagram}"
