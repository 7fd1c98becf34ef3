"""What a configuration would do to many jobs: `plan` for each in turn, added up."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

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
from evrouter.routes.plan import Match, Obstacle, Plan, choose, match, plan
from evrouter.routes.rewrite import net_changes
from evrouter.routes.route import Route

# The kind of trouble, its route, and what it is about.
Trouble = tuple[str, str, str]
_NO_VALUES = {UNDEFINED: "undefined", "error": "error", '""': "empty"}


@dataclass
class Forecast:
    jobs: int = 0
    idle: int = 0  # jobs that any route could take
    # By route, and by "match", "go" or "wait".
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

    def count(self, job: JobId, ad: Ad, limits: Limits, context: Context) -> None:
        """Only where the job would go. One that goes is added to `limits`."""
        found = match(ad, context)
        self._count(found, *choose(job, found, limits, context), limits)

    def add(self, job: JobId, ad: Ad, limits: Limits, context: Context) -> None:
        """Also what its route would make of it, now or after its wait."""
        planned = plan(job, ad, limits, context)
        self._count(planned.match, planned.route, planned.obstacle, limits)
        self.attributes.update(ad.entries)
        if planned.route:
            changes = net_changes(planned.changes)
            if not isinstance(planned.result, Failure):
                self.changes.add(job, [change[:3] for change in changes])
            for kind, about in _troubles(job, ad, planned, changes, context):
                self.troubles[trouble := (kind, planned.route.name, about)] += 1
                self.samples.setdefault(trouble, job)

    def _count(
        self, found: Match, route: Route | None, obstacle: Obstacle | None, limits: Limits
    ) -> None:
        self.idle += 1
        for name in found.routes:
            self.routes[name, "match"] += 1
        if route:
            self.routes[route.name, "wait" if obstacle else "go"] += 1
        if route and not obstacle:
            limits.take(route)
            limits.count(route.name, 1, idle=True)
            limits.usage(route.name).idle_edited += found.routes[route.name]


def _troubles(
    job: JobId, ad: Ad, planned: Plan, changes: list[Change], context: Context
) -> Iterator[tuple[str, str]]:
    result = planned.result
    if isinstance(result, Failure):
        yield "fails", result.reason
        return
    assert result and planned.route
    for change in planned.changes:
        if change.skipped:
            yield "skipped", f"{change.where}: {excerpt(change.statement)}"
    for change in changes:
        if kind := _lost_value(change, result.routed, planned.route, context.evaluator):
            yield kind, change.attribute
    if isinstance(result, InPlace) and (names := _repeated(job, result, changes, context)):
        yield "repeats", ", ".join(names)


def _lost_value(change: Change, routed: Ad, route: Route, evaluator: Evaluator) -> str | None:
    """A value that is deleted is meant to go."""
    before, after = change.before, change.after
    if after is None or before in _NO_VALUES:
        return None
    if before is None:
        # A transform for all routes often sets what only some jobs have.
        is_own = after == UNDEFINED and any(
            s.where == change.where for s in flatten(route.transform.body)
        )
        return _NO_VALUES[after] if is_own or after == "error" else None
    if syntax.is_literal(before) and not syntax.is_literal(after) and "target" not in after.lower():
        # It may be for a machine to complete, unless a plain value has served until now.
        is_for_a_machine = change.attribute.lower() in ("requirements", "rank")
        after = (
            "" if is_for_a_machine else evaluator.value(Expression(change.attribute), routed).text
        )
    return _NO_VALUES.get(after)


def _repeated(job: JobId, edited: InPlace, changes: list[Change], context: Context) -> list[str]:
    """The attributes that routes would still be changing after two more rounds."""
    for _ in range(2):
        again = plan(job, edited.routed, Limits(), context)
        if again.obstacle or not isinstance(again.result, InPlace):
            return []
        edited = again.result
        if not edited.edit.values:
            # Within one second, a value that is worked out from the clock seems to have settled.
            lines = (
                {line.where for line in flatten(again.route.transform.body)} if again.route else ()
            )
            return [
                c.attribute for c in changes if _reads_the_clock(c.statement) and c.where in lines
            ]
    return sorted(edited.edit.values)


@lru_cache(maxsize=1000)
def _reads_the_clock(statement: str) -> bool:
    mentions = syntax.mentions(statement)
    return statement.upper().startswith("EVALSET") and mentions.varies and not mentions.whole_ad
