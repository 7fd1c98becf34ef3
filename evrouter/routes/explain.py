"""A job's plan as a report: why each route does or does not match, and what its route changes.

Reports are plain data, fit for JSON: bytes that are not UTF-8 are written as `\\xNN`.
"""

from typing import Any

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, printable
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.job import JobId
from evrouter.classad.parsing import canonical, excerpt
from evrouter.classad.structure import clauses, references
from evrouter.classad.value import TOO_COSTLY, WHY_TOO_COSTLY, Value
from evrouter.config.settings import Settings
from evrouter.routes.configuration import Context
from evrouter.routes.final_ad import Failure, InPlace
from evrouter.routes.limits import Limits
from evrouter.routes.plan import Plan, why_not_candidate
from evrouter.routes.route import Route
from evrouter.routes.table import SOURCE_CONSTRAINT

Report = dict[str, Any]


def explain_plan(job: JobId, ad: Ad, planned: Plan, limits: Limits, context: Context) -> Report:
    """A route's `matches` is about its own REQUIREMENTS alone."""
    settings, table, evaluator, _ = context
    constraint, where = table.source_constraint, table.config.origin(SOURCE_CONSTRAINT)
    reason, verdict = _verdict(planned)
    not_candidate = why_not_candidate(ad, settings)
    return {
        "job": str(job),
        "reason": reason,
        "summary": printable(f"Job {job} {verdict}"),
        "not_candidate": printable(not_candidate and not_candidate.text),
        "source_constraint": _test(constraint, where, ad, evaluator) if constraint else None,
        "routes": [
            {"name": printable(route.name), "blocked": _blocked(job, ad, route, limits, settings)}
            | _test(route.requirements, _where(route), ad, evaluator)
            for route in table.routes
        ],
        "problems": [printable(str(problem)) for problem in table.problems],
        "changes": planned.route and _changes(planned, planned.route, ad, evaluator),
    }


def _blocked(job: JobId, ad: Ad, route: Route, limits: Limits, settings: Settings) -> str | None:
    if route.edit_once and ad.is_defined(attr.EDITED_BY):
        editor = excerpt(ad.string(attr.EDITED_BY) or "")
        return f"it has EditOnce, and route {editor} has edited the job"
    return limits.why_closed(job, route, settings)


def _verdict(planned: Plan) -> tuple[str, str]:
    name = planned.route and planned.route.name
    if obstacle := planned.obstacle:
        verb = "is waiting" if name else "is not routed"
        return obstacle.reason.value, f"{verb}: {obstacle.text}"
    if isinstance(planned.result, Failure):
        return "route_fails", f"matches route {name}, which fails on it: {planned.result.reason}"
    verb = "is edited in place by" if isinstance(planned.result, InPlace) else "goes to"
    return "ready", f"{verb} route {name}"


def _changes(planned: Plan, route: Route, ad: Ad, evaluator: Evaluator) -> Report:
    """Each edit in order with the line that made it, up to the `error` if there is one."""
    return {
        "route": printable(route.name),
        "in_place": evaluator.holds(route.edit_in_place, ad),
        "changes": [
            {name: printable(value) for name, value in change._asdict().items()}
            for change in planned.changes
        ],
        "error": printable(planned.result.reason) if isinstance(planned.result, Failure) else None,
    }


def _where(route: Route) -> str:
    lines = [line.where for line in route.transform.headers if line.keyword == "REQUIREMENTS"]
    return lines[-1] if lines else route.transform.where


def _test(expression: Expression | None, where: str, ad: Ad, evaluator: Evaluator) -> Report:
    matches = expression is None or evaluator.holds(expression, ad)
    texts = clauses(expression.native) if expression and not matches else []
    parts = [Expression(text, long_form=False) for text in texts]
    failing = [(part, value) for part in parts if not (value := evaluator.value(part, ad)).is_true]
    timely = [part for part, _ in failing] or ([expression] if expression else [])
    return {
        "where": printable(where),
        "requirements": printable(expression.text) if expression else None,
        "matches": matches,
        # Waiting helps only if the clock has a say in every clause that fails.
        "varies_with_time": bool(timely) and all(evaluator.varies_with_time(e, ad) for e in timely),
        "failing": [_clause(part, value, ad) for part, value in failing],
    }


def _clause(clause: Expression, result: Value, ad: Ad) -> Report:
    spelling = {found.name.lower(): found.name for found in references(clause.native)}
    attributes = {}
    for key in clause.attributes(ad):
        name, value = ad.entries.get(key, (spelling.get(key, key), None))
        if value is not None or key not in ("null", "currenttime"):
            attributes[printable(name)] = printable(value)
    return {
        "clause": printable((canonical(clause.text, long_form=False) or clause.text).strip()),
        "value": f"error: {WHY_TOO_COSTLY}" if result is TOO_COSTLY else printable(result.text),
        "attributes": attributes,
    }
