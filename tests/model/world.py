"""A model of one job in a schedd, and of routers that run the daemon's `decide` and `apply`.

A router is a generator that pauses around each write, so anything can happen between two.
"""

import itertools

from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.job import JobId, status_of
from evrouter.lifecycle import steps
from evrouter.lifecycle.apply import apply
from evrouter.lifecycle.decide import decide
from evrouter.lifecycle.pair import Pair, belongs, leaves_by_itself
from evrouter.lifecycle.states import UNROUTED, Ending, Logged, Outcome, Unrouted
from evrouter.routes.configuration import Context
from evrouter.routes.final_ad import Failure, Translation
from evrouter.routes.limits import Limits
from evrouter.routes.plan import choose, prepare
from evrouter.userlog.events import FINAL_EVENTS, Kind

JOB = JobId(1, 0)
IDLE, RUNNING, REMOVED, COMPLETED, HELD = range(1, 6)
SUBMITTED = {
    "JobStatus": "1",
    "JobUniverse": "5",
    "Owner": '"ann"',
    "UserLog": '"/log"',
    "Edits": "0",
    "PeriodicHold": "Bad",
    "PeriodicRemove": "Doomed",
}
# What a copy has done: the first is set as it starts, and the second only once it has stopped.
USAGE = ("NumJobStarts", "RemoteWallClockTime")
EVALUATOR = Evaluator()
STATES_SEEN = set()


class NotingReads(dict):
    """The entries of an ad."""

    names = set()  # noqa: RUF012

    def get(self, key, default=None):
        self.names.add(key)
        return super().get(key, default)

    def __contains__(self, key):
        return self.get(key) is not None


class Schedd:
    def __init__(self):
        self.ads = {JOB: Ad.of(SUBMITTED)}
        self.left = {}
        self.log = []
        self.clock = 1000.0
        self.owed = set()  # on disk: the routers whose translate hook has had no cleanup
        self.runs_here = False
        self.unclaimed_results = 0  # finished copies that nobody has asked to discard
        self.last_copy = None
        self._clusters = itertools.count(2)

    @property
    def original(self):
        return self.ads.get(JOB)

    @property
    def external(self):
        return self.original.get("Managed") == '"External"'

    def copies(self, *statuses):
        return [job for job, ad in self.ads.items() if job != JOB and status_of(ad) in statuses]

    def write(self, job, name, value):
        ad = self.ads.get(job)
        if ad is None or (name == "JobStatus" and status_of(ad) == REMOVED):
            return
        if name == "JobStatus":
            ad["LastJobStatus"] = ad.get("JobStatus")
        ad.discard(name) if value is None else ad.__setitem__(name, value)

    def commit(self, edit):
        ad = self.ads.get(edit.job)
        if ad is None or any(ad.get(name) != value for name, value in edit.expect.items()):
            return False
        for name, value in edit.values.items():
            self.write(edit.job, name, value)
        return True

    def destroy(self, job):
        ad = self.ads.get(job)
        ended = ad and status_of(ad) in (REMOVED, COMPLETED)
        if ended and not EVALUATOR.holds(Expression("LeaveJobInQueue"), ad):
            self.left[job] = self.ads.pop(job)

    def submit(self, ad):
        self.last_copy = JobId(next(self._clusters), 0)
        self.ads[self.last_copy] = ad.copy()
        return self.last_copy

    def remove(self, job):
        self.write(job, "JobStatus", "3")
        if job == JOB and self.original and not self.external:
            self.abort()

    def abort(self):
        if not self.original.is_true("JobAbortEventLogged"):
            self.log.append(Kind.ABORT)
        self.runs_here = False
        self.left[JOB] = self.ads.pop(JOB)

    def hold(self, job):
        if status_of(self.ads[job]) in (IDLE, RUNNING):
            self.write(job, "JobStatus", "5")
            self.write(job, "HoldReasonCode", "1" if job == JOB else "21")
            self.runs_here &= job != JOB

    def tidy(self):
        """The schedd's periodic pass, which leaves a claimed job to its manager."""
        for job, ad in list(self.ads.items()):
            if job == JOB and self.external:
                continue
            if status_of(ad) not in (REMOVED, COMPLETED):
                if ad.is_true("Doomed"):
                    self.remove(job)
                continue
            ad["JobFinishedHookDone"] = "1"
            if job != JOB and ad.integer("NumJobStarts"):
                ad["RemoteWallClockTime"] = str(job.cluster)
            if job == JOB and status_of(ad) == REMOVED:
                self.abort()
            else:
                self.destroy(job)

    def append_event(self, kind, once):
        same = FINAL_EVENTS if kind in FINAL_EVENTS else None
        written = any(each in same for each in self.log) if same else self.log[-1:] == [kind]
        if not (once and written):
            self.log.append(kind)


class Router:
    def __init__(self, schedd, configuration, verdicts):
        """`verdicts` gives "ok", "fail" or "refuse" for each hook and each submit."""
        self.schedd, self.configuration, self.verdicts = schedd, configuration, verdicts
        self.name, self.copy, self.forgotten = configuration.settings.name, None, None
        self.catch_up(at_start=True)
        self.state = Unrouted(route="r") if self.copy else UNROUTED
        self.resting = self.loses_answer = False
        self._life = self._live()

    def catch_up(self, at_start=False):
        self.view = {job: ad.copy() for job, ad in self.schedd.ads.items()}
        self.view_left = dict(self.schedd.left)
        original = self.view.get(JOB)
        for job, ad in sorted(self.view.items(), key=lambda each: status_of(each[1]) == REMOVED):
            if self.copy or ad.string("RoutedBy") != self.name:
                continue
            if original and belongs(job, ad, original, self.name, at_start=at_start):
                self.copy = job
            elif not leaves_by_itself(ad):
                self.schedd.remove(job)  # an orphan
                self.schedd.write(job, "LeaveJobInQueue", "false")

    def advance(self):
        next(self._life)

    def _live(self):
        while True:
            gone = self.copy in self.view_left
            copy = self.view_left[self.copy] if gone else self.view.get(self.copy)
            pair = Pair(JOB, self.view.get(JOB), self.copy, copy, gone)
            current = self.configuration
            context = Context(current.settings, current.table, EVALUATOR, self.schedd.clock)
            owed = "K" if self.name in self.schedd.owed else None
            noting = [ad and Ad(NotingReads(ad.entries)) for ad in (pair.original, copy)]
            step = decide(
                Pair(JOB, noting[0], self.copy, noting[1], gone, owed), self.state, context
            )
            result = None
            if isinstance(step, steps.Choose) and not step.match.obstacle:
                result = steps.RouteChosen(choose(JOB, step.match, Limits(), context).route.name, 0)
            elif isinstance(step, steps.Action):
                result = yield from self._perform(step, pair, context)
                if self.loses_answer and isinstance(
                    step, steps.Write | steps.Submit | steps.EditInPlace
                ):
                    result, self.loses_answer = None, False
            self.resting = isinstance(step, steps.Choose | steps.Rest) and not result
            self.schedd.clock += 100 * self.resting
            self.state = apply(self.state, step, result)
            STATES_SEEN.add(type(self.state))
            if isinstance(step, steps.Forget):
                self.copy, self.forgotten = None, self.copy or self.forgotten
            if isinstance(step, steps.Forget | steps.Action):
                self.catch_up()
            yield

    def _check_new_copy(self, original):
        """A copy that left the queue while no router ran has taken its figures with it."""
        assert not original.is_true("Doomed"), "policy is about to remove the job"
        if self.forgotten and self.forgotten == self.schedd.last_copy:
            last = (self.schedd.left | self.schedd.ads)[self.forgotten]
            assert [original.get(name) for name in USAGE] == [last.get(name) for name in USAGE]

    def _perform(self, step, pair, context):
        schedd = self.schedd
        yield
        match step:
            case steps.Write(_, edit):
                if not schedd.commit(edit):
                    return None
                yield
                if edit.destroy:
                    schedd.destroy(edit.job)
                if edit.remove_reason and edit.job in schedd.ads:
                    schedd.remove(edit.job)
                return steps.Committed(None)
            case steps.Translate():
                assert self.name not in schedd.owed, "a cleanup was left out"
                schedd.owed.add(self.name)
                yield
                failures = {"refuse": Outcome.REFUSED, "fail": Outcome.TRANSLATE_FAILED}
                failure = failures.get(next(self.verdicts))
                return Ending(failure) if failure else Translation(pair.original, pair.original)
            case steps.Submit() | steps.EditInPlace():
                if next(self.verdicts) == "fail":
                    return Ending(Outcome.SUBMIT_FAILED)
                in_place = isinstance(step, steps.EditInPlace)
                made = prepare(JOB, pair.original, "r", in_place, self.state.translation, context)
                if not schedd.commit(made.edit if in_place else step.claim):
                    return None
                if not in_place:
                    self._check_new_copy(pair.original)
                    schedd.write(JOB, "RoutedToJobId", f'"{schedd.submit(made.ad)}"')
                yield
                return Ending(Outcome.EDITED, "", context.now + 1) if in_place else steps.Done()
            case steps.Finalize():
                verdict = next(self.verdicts)
                if verdict == "fail":
                    schedd.unclaimed_results = 0
                    return Ending(Outcome.REROUTED)
                return steps.Done() if verdict == "ok" else Failure("the hook kept failing")
            case steps.Log(kind):
                schedd.append_event(kind, once=self.state.logged is None)
                yield
                return Logged(kind, has_worked=True)
            case steps.Cleanup():
                live = [
                    schedd.ads[copy].string("RoutedBy")
                    for copy in schedd.copies(IDLE, RUNNING, HELD)
                ]
                assert self.name not in live, "a live copy was cleaned up"
                schedd.owed.discard(self.name)
                return steps.Done()
        return None
