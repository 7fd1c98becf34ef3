"""Findings about `$(name)` where nothing has set the name, so that it expands to nothing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from evrouter.config.findings import Finding
from evrouter.errors import MacroError
from evrouter.routes.language.statements import (
    Assign,
    Branch,
    Command,
    Conditional,
    Statement,
    Transform,
)
from evrouter.routes.lint.near_misses import nearest
from evrouter.routes.lint.scope import ROUTE_SETTINGS, Scope
from evrouter.routes.route import Route

_DEFINED = re.compile(r"\bdefined\s+(?:\$\()?([\w.]+)", re.IGNORECASE)
_NOT_DEFINED = re.compile(r"!\s*defined\s+(\w+)", re.IGNORECASE)
_UNIVERSE_TEST = re.compile(r"\$\(TargetUniverse\)\s*=[=?]=?\s*([0-9]+)", re.IGNORECASE)


def check_variables(scope: Scope) -> Iterator[Finding]:
    """For names that nothing sets on any route."""
    for line, name in _unset(scope):
        if scope.route or name.lower() not in ROUTE_SETTINGS:
            yield scope.advice(line, f"nothing sets $({name}), so it is empty{_hint(scope, name)}")


def check_shared_variables(
    scope: Scope, pre_route: Sequence[Transform], post_route: Sequence[Transform]
) -> Iterator[Finding]:
    """For names that a pre- or post-route transform lacks when a job takes certain routes."""
    reported = {pair for pair in _unset(scope) if pair[1].lower() not in ROUTE_SETTINGS}
    is_early = any(scope.transform is transform for transform in pre_route)
    lacking: dict[tuple[Statement, str], list[str]] = defaultdict(list)
    # Its REQUIREMENTS may keep it to the jobs of those routes that do set the name.
    for route in scope.routes if is_early or not scope.transform.requirements else ():
        others = pre_route if is_early else [*pre_route, route.transform, *post_route]
        on_route = Scope(scope.config, scope.transform, None, others, [route], None)
        reached = list(_surely_reached(on_route, scope.transform.body))
        for line, name in _unset(on_route):
            if (line, name) not in reported and line in reached and _matters(line, name, route):
                lacking[line, name].append(route.name)
    for (line, name), routes in lacking.items():
        if is_early:
            yield scope.advice(line, f"$({name}) is empty here, as no route has run yet")
            continue
        message = f"$({name}) is empty for the jobs of {', '.join(routes)}, as nothing sets it"
        if name.lower() == "targetuniverse":
            message += "; a UNIVERSE line does not, so write `TargetUniverse = number`"
        yield scope.advice(line, message)


def _unset(scope: Scope) -> Iterator[tuple[Statement, str]]:
    """Leaving out names that are meant to be optional."""
    tested = {
        name.lower()
        for line in scope.statements
        if isinstance(line, Branch)
        for name in _DEFINED.findall(line.text)
    }
    for line in scope.statements:
        text = _expanded_part(scope, line)
        try:
            names = scope.expanded(text).unset
        except MacroError:
            continue
        for name in dict.fromkeys(names):
            # HTCondor-CE's transforms read a route's optional settings, which start so.
            is_optional = not scope.route and name.lower().startswith("default_")
            if not is_optional and name.lower() not in tested:
                yield line, name


def _expanded_part(scope: Scope, line: Statement) -> str:
    if isinstance(line, Command):
        return line.argument
    if isinstance(line, Branch):
        return line.condition or ""
    is_setting = isinstance(line, Assign) and scope.route and line.name.lower() in ROUTE_SETTINGS
    return line.value if isinstance(line, Assign) and is_setting else ""


def _surely_reached(scope: Scope, body: Sequence[Statement]) -> Iterator[Statement]:
    for line in body:
        if not isinstance(line, Conditional):
            yield line
            continue
        guard = _NOT_DEFINED.fullmatch(line.branches[0].condition or "")
        if guard and not scope.assigns(guard[1]):
            yield from _surely_reached(scope, line.branches[0].body)


def _matters(line: Statement, name: str, route: Route) -> bool:
    """A test for some other universe than the route's fails with or without the variable."""
    test = _UNIVERSE_TEST.search(line.text) if name.lower() == "targetuniverse" else None
    return test is None or int(test[1]) == route.universe


def _hint(scope: Scope, name: str) -> str:
    assigned = (line.name for line in scope.all_statements if isinstance(line, Assign))
    meant = nearest(name, [*assigned, *scope.config.names()])
    return f"; did you mean $({meant})?" if meant else ""
