"""A model of one job in a schedd, and of a router that follows the lifecycle's every word.

The router is a generator that pauses before each write, so anything can happen between two.
"""

import itertools

from evrouter.ads.ad import Ad
from evrouter.ads.expression import Expression
from evrouter.ads.job import JobId
from evrouter.pairs import steps
from evrouter.pairs.belonging import belongs, leaves_by_itself
from evrouter.pairs.claiming import claim
from evrouter.pairs.endings import Ending, Outcome
from evrouter.pairs.lifecycle import decide
from evrouter.pairs.memory import Memory, Stage
from evrouter.pairs.pair import Pair, status_of
from evrouter.pairs.situation import Situation
from evrouter.routes.candidate import why_not_candidate
from evrouter.userlog.events import FINAL_EVENTS, Kind

JOB = JobId(1, 0)
IDLE, RUNNING, REMOVED, COMPLETED, HELD = range(1, 6)


class Schedd:
    def __init__(self):
        self.ads = {JOB: Ad.of({"JobStatus": "1", "Owner": '"ann"', "UserLog": '"/log"'})}
        self.left = {}
        self.log = []
        self.runs_here = False
        self.unclaimed_results = 0  # finished copies that nobody has asked to discard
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
        if (
            ad
            and status_of(ad) in (REMOVED, COMPLETED)
            and not Expression("LeaveJobInQueue").holds(ad)
        ):
            self.left[job] = self.ads.pop(job)

    def submit(self):
        ad = {"JobStatus": "1", "LeaveJobInQueue": "JobStatus == 4", "Owner": '"ann"'}
        ad |= {"RoutedBy": '"jobrouter"', "RoutedFromJobId": '"1.0"', "RouteName": '"r"'}
        self.ads[JobId(next(self._clusters), 0)] = Ad.of(ad)

    def remove(self, job):
        self.write(job, "JobStatus", "3")
        if job == JOB and self.original and not self.external:
            self.expel()

    def expel(self):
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
        """The schedd's periodic pass."""
        for job, ad in list(self.ads.items()):
            if status_of(ad) not in (REMOVED, COMPLETED) or (job == JOB and self.external):
                continue
            ad["JobFinishedHookDone"] = "1"
            if job == JOB and status_of(ad) == REMOVED:
                self.expel()
            elif not Expression("LeaveJobInQueue").holds(ad):
                self.left[job] = self.ads.pop(job)

    def append_event(self, kind, once):
        same = FINAL_EVENTS if kind in FINAL_EVENTS else None
        written = any(each in same for each in self.log) if same else self.log[-1:] == [kind]
        if not (once and written):
            self.log.append(kind)


class Router:
    def __init__(self, schedd, settings, hook_verdicts):
        self.schedd, self.settings, self.hook_verdicts = schedd, settings, hook_verdicts
        self.memory, self.copy, self.clock = Memory(), None, 1000.0
        self.view, self.view_left = {}, {}
        self.catch_up(adopting=True)
        self.resting = False
        self._life = self._live()

    def catch_up(self, adopting=False):
        self.view = {job: ad.copy() for job, ad in self.schedd.ads.items()}
        self.view_left = dict(self.schedd.left)
        original = self.view.get(JOB)
        for job, ad in sorted(self.view.items(), key=lambda each: status_of(each[1]) == REMOVED):
            if job == JOB or self.copy:
                continue
            if original and belongs(job, ad, original, "jobrouter", at_start=adopting):
                self.copy = job
            elif not leaves_by_itself(ad):
                self.schedd.remove(job)  # a stray
                self.schedd.write(job, "LeaveJobInQueue", "false")

    def advance(self):
        next(self._life)

    def _live(self):
        while True:
            gone = self.copy in self.view_left
            copy = self.view_left[self.copy] if gone else self.view.get(self.copy)
            pair = Pair(JOB, self.view.get(JOB), self.copy, copy, gone)
            step = decide(Situation(pair, self.memory, self.settings, self.clock))
            self.resting = False
            match step:
                case steps.Choose() if pair.original and not why_not_candidate(
                    pair.original, "jobrouter"
                ):
                    self.memory = Memory(Stage.CHOSEN, "r", chosen_at=1)
                case steps.Choose() | steps.Rest():
                    self.resting = getattr(step, "until", None) is None
                    self.clock += 1
                case steps.Adopt():
                    self.memory.stage = Stage.SUBMITTED
                case steps.Conclude(ending):
                    self.memory.ending = ending
                case steps.Reopen():
                    self.memory.ending = None
                case steps.Forget():
                    self.memory, self.copy = Memory(), None
                    self.catch_up()
                case _:
                    is_done = yield from self._perform(step, pair)
                    self.catch_up()
                    if is_done:
                        self.memory.note(step, lambda: self.view.get(JOB))
            yield

    def _perform(self, step, pair):
        schedd, memory = self.schedd, self.memory
        yield
        match step:
            case steps.Edit(_, edit):
                if not schedd.commit(edit):
                    return False
                yield
                if edit.destroy:
                    schedd.destroy(edit.job)
                if edit.remove_reason and edit.job in schedd.ads:
                    schedd.remove(edit.job)
            case steps.Translate():
                verdict = next(self.hook_verdicts)
                if verdict == "ok":
                    memory.translated = self.view[JOB]
                else:
                    refused = verdict == "refuse"
                    memory.ending = Ending(Outcome.REFUSED if refused else Outcome.TRANSLATE_FAILED)
            case steps.Submit():
                if not schedd.commit(
                    claim(Situation(pair, memory, self.settings, 0), pair.original)
                ):
                    return False
                schedd.submit()
                schedd.write(JOB, "RoutedToJobId", f'"{max(schedd.ads)}"')
                yield
                memory.stage = Stage.SUBMITTED
            case steps.Finalize():
                verdict = next(self.hook_verdicts)
                if verdict == "ok":
                    memory.stage = Stage.FINALIZED
                elif verdict == "refuse":
                    memory.hold_reason = "the hook kept failing"
                else:
                    schedd.unclaimed_results = 0
                    memory.ending = Ending(Outcome.REROUTED)
            case steps.Log(kind):
                schedd.append_event(kind, once=not memory.knows_logs)
        yield
        return True
