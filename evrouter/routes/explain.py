"""Say why a job does or does not match each route, and what a route would do to it.

The results are plain data, fit for JSON: bytes that are not UTF-8 are written as `\\xNN`.
"""

from dataclasses import fields
from typing import Any

from evrouter.ads.ad import Ad
from evrouter.ads.encoding import encode
from evrouter.ads.expression import Expression
from evrouter.ads.job import JobId
from evrouter.ads.parsing import canonical
from evrouter.ads.structure import clauses, references
from evrouter.ads.value import TOO_COSTLY, WHY_TOO_COSTLY
from evrouter.routes.candidate import why_not_candidate
from evrouter.routes.rewrite import Change, TransformError, routed_ad
from evrouter.routes.route import Route, holds
from evrouter.routes.table import SOURCE_CONSTRAINT, RouteTable

Report = dict[str, Any]


def explain_routes(table: RouteTable, job: JobId, ad: Ad) -> Report:
    """Whether the source constraint and each route match, and if not, the clauses that fail.

    A route's `matches` is about its own REQUIREMENTS alone.
    """
    constraint = table.source_constraint
    where = table.config.origin(SOURCE_CONSTRAINT)
    return {
        "job": str(job),
        "not_candidate": _printable(why_not_candidate(ad, table.router_name)),
        "source_constraint": _test(constraint, where, ad) if constraint else None,
        "routes": [
            {"name": _printable(route.name), **_test(route.requirements, _where(route), ad)}
            for route in table.routes
        ],
        "problems": [_printable(str(problem)) for problem in table.problems],
    }


def explain_changes(
    table: RouteTable, route: Route, job: JobId, ad: Ad, most: int | None = None
) -> Report:
    """Each edit in order with the line that made it, up to the `error` if there is one."""
    trace: list[Change] = []
    error = None
    try:
        apply_route(table, route, job, ad, trace)
    except TransformError as failure:
        error = str(failure)
    names = [field.name for field in fields(Change)]
    return {
        "route": _printable(route.name),
        "in_place": holds(route.edit_in_place, ad),
        "changes": [
            {name: _printable(getattr(change, name)) for name in names} for change in trace[:most]
        ],
        "error": _printable(error),
    }


def apply_route(
    table: RouteTable, route: Route, job: JobId, ad: Ad, trace: list[Change] | None = None
) -> Ad:
    """`routed_ad`, with the route's own settings deciding how."""
    in_place, sandboxed = holds(route.edit_in_place, ad), holds(route.should_be_sandboxed, ad)
    return routed_ad(table, route, job, ad, in_place=in_place, sandboxed=sandboxed, trace=trace)


def _where(route: Route) -> str:
    lines = [line.where for line in route.transform.headers if line.keyword == "REQUIREMENTS"]
    return lines[-1] if lines else route.transform.where


def _test(expression: Expression | None, where: str, ad: Ad) -> Report:
    matches = expression is None or expression.holds(ad)
    return {
        "where": _printable(where),
        "requirements": _printable(expression.text) if expression else None,
        "matches": matches,
        "varies_with_time": expression is not None and expression.varies_with_time(ad),
        "failing": _failing(expression, ad) if expression and not matches else [],
    }


def _failing(expression: Expression, ad: Ad) -> list[Report]:
    parts = [Expression(text, long_form=False) for text in clauses(expression.native)]
    return [_clause(part, ad) for part in parts if not part.holds(ad)]


def _clause(clause: Expression, ad: Ad) -> Report:
    spelling = {found.name.lower(): found.name for found in references(clause.native)}
    attributes = {}
    for key in clause.attributes(ad):
        name, value = ad.entries.get(key, (spelling.get(key, key), None))
        if value is not None or key not in ("null", "currenttime"):
            attributes[_printable(name)] = _printable(value)
    result = clause.value(ad)
    return {
        "clause": _printable((canonical(clause.text, long_form=False) or clause.text).strip()),
        "value": f"error: {WHY_TOO_COSTLY}" if result is TOO_COSTLY else _printable(result.text),
        "attributes": attributes,
    }


def _printable(text: str | None) -> str | None:
    return text and encode(text).decode(errors="backslashreplace")
