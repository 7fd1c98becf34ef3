"""What a configuration would do to many jobs: `plan` for each in turn, added up."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

from evrouter.classad import attributes as attr
from evrouter.classad import syntax
from evrouter.classad.ad import UNDEFINED, Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.job import JobId
from evrouter.classad.parsing import excerpt
from evrouter.routes.change_counts import ChangeCounts
from evrouter.routes.configuration import Context
from evrouter.routes.final_ad import Failure, InPlace
from evrouter.routes.language.interpreter import Change
from evrouter.routes.language.statements import flatten
from evrouter.routes.limits import Limits
from evrouter.routes.plan import Plan, plan, why_not_candidate
from evrouter.routes.rewrite import net_changes
from evrouter.routes.route import Route

# The kind of trouble, its route, and what it is about.
Trouble = tuple[str, str, str]
_NO_VALUES = {UNDEFINED: "undefined", "error": "error", '""': "empty"}

_OF_A_MACHINE = re.compile(r"\btarget\s*\.", re.IGNORECASE)
_ROUNDS_OF_A_REPEAT = 3


@dataclass
class Forecast:
    jobs: int = 0
    idle: int = 0  # jobs that any route could take
    # By route, and by "match", "go", "wait" or "edited", which is for EditOnce.
    routes: Counter[tuple[str, str]] = field(default_factory=Counter)
    changes: ChangeCounts = field(default_factory=ChangeCounts)
    troubles: Counter[Trouble] = field(default_factory=Counter)
    samples: dict[Trouble, JobId] = field(default_factory=dict)
    attributes: dict[str, tuple[str, str]] = field(default_factory=dict)  # all that the jobs have

    def update(self, later: "Forecast") -> None:
        self.jobs += later.jobs
        self.idle += later.idle
        self.routes.update(later.routes)
        self.changes.update(later.changes)
        self.troubles.update(later.troubles)
        self.samples = later.samples | self.samples
        self.attributes |= later.attributes

    def add(self, job: JobId, ad: Ad, limits: Limits, context: Context) -> None:
        """A job that goes at once is added to `limits`. One that waits is shown as it will be."""
        self.jobs += 1
        if route := context.table.route(ad.string(attr.EDITED_BY) or ""):
            self.routes[route.name, "edited"] += 1
        if why_not_candidate(ad, context.settings):
            return
        self.idle += 1
        self.attributes.update(ad.entries)
        matched, rounds = dict[str, bool](), dict[str, list[list[Change]]]()
        passed_over: dict[str, Ad] = {}
        # After an edit in place the job is routed again, perhaps by another route.
        while (planned := plan(job, ad, limits, context)).route:
            matched |= planned.match.routes
            route, result = planned.route, planned.result
            passed_over = dict.fromkeys(_passed_over(planned, limits), ad) | passed_over
            earlier = rounds.setdefault(route.name, [])
            earlier.append(net_changes(planned.changes))
            if len(earlier) == 1:
                self._add_first_round(job, ad, planned, earlier[0], limits, context)
            if not isinstance(result, InPlace):
                break
            if not result.edit.values or len(earlier) == _ROUNDS_OF_A_REPEAT:
                # Within one second, a value that is worked out from the clock seems to settle.
                timed = [c.attribute for c in earlier[0] if _reads_the_clock(c.statement)]
                if names := sorted(result.edit.values) or timed:
                    self._note(job, ("repeats", route.name, ", ".join(names)))
                break
            ad = result.routed
        for name in matched:
            self.routes[name, "match"] += 1
        for name in sorted(passed_over.keys() - rounds.keys()):
            # A route that is paused or full must not hide what it will do once it is open.
            trial, alone = Forecast(), context._replace(table=context.table.with_only(name))
            trial.add(job, passed_over[name], Limits(), alone)
            for trouble in trial.troubles:
                self._note(job, trouble)

    def _add_first_round(
        self,
        job: JobId,
        ad: Ad,
        planned: Plan,
        changes: list[Change],
        limits: Limits,
        context: Context,
    ) -> None:
        route, result = planned.route, planned.result
        assert route and result
        if not isinstance(result, InPlace) or result.edit.values:
            self.routes[route.name, "wait" if planned.obstacle else "go"] += 1
            if not planned.obstacle:
                limits.take(route)
                limits.usage(route.name).idle_edited += isinstance(result, InPlace)
                if not route.edit_once:  # such an edit is over at once
                    limits.count(route.name, 1, idle=True)
        if isinstance(result, Failure):
            self._note(job, ("fails", route.name, result.reason))
            return
        self.changes.add(job, [change[:3] for change in changes])
        for change in planned.changes:
            if change.skipped:
                self._note(
                    job, ("skipped", route.name, f"{change.where}: {excerpt(change.statement)}")
                )
        for change in changes:
            if kind := _lost_value(change, ad, result.routed, route, context.evaluator):
                self._note(job, (kind, route.name, change.attribute))

    def _note(self, job: JobId, trouble: Trouble) -> None:
        self.troubles[trouble] += 1
        self.samples.setdefault(trouble, job)


def _passed_over(planned: Plan, limits: Limits) -> list[str]:
    names = list(planned.match.routes)
    taken = names.index(planned.route.name) if planned.route else 0
    return [name for n, name in enumerate(names) if n < taken or limits.paused.of(name)]


def _lost_value(
    change: Change, ad: Ad, routed: Ad, route: Route, evaluator: Evaluator
) -> str | None:
    """A value that is deleted is meant to go."""
    before, after = change.before, change.after
    if after is None or before in _NO_VALUES:
        return None
    if before is None:
        # A transform for all routes often sets what only some jobs have.
        lines = flatten(route.transform.body) if after == UNDEFINED else ()
        is_own = any(line.where == change.where for line in lines)
        return _NO_VALUES[after] if is_own or after == "error" else None
    if syntax.is_literal(after):
        return _NO_VALUES.get(after)
    if change.attribute.lower() in ("requirements", "rank") or _OF_A_MACHINE.search(after):
        return None
    attribute = Expression(change.attribute)
    kind = _NO_VALUES.get(evaluator.value(attribute, routed).text)
    return kind if kind and evaluator.value(attribute, ad).text not in _NO_VALUES else None


@lru_cache(maxsize=1000)
def _reads_the_clock(statement: str) -> bool:
    mentions = syntax.mentions(statement)
    return statement.upper().startswith("EVALSET") and mentions.varies and not mentions.whole_ad
