"""Findings about `name = value` lines: a route's settings, and what only looks like one."""

import difflib
from collections.abc import Iterator

from evrouter.classad.parsing import canonical
from evrouter.classad.structure import references
from evrouter.classad.syntax import to_native
from evrouter.config.findings import Finding, advice
from evrouter.config.macro_functions import as_integer, as_real
from evrouter.routes.language.statements import Assign
from evrouter.routes.lint.choice import bare_user
from evrouter.routes.lint.near_misses import nearest
from evrouter.routes.lint.scope import Scope, pasted_attributes
from evrouter.routes.route import (
    EXPRESSION_SETTINGS,
    GRID_UNIVERSE,
    INTEGER_SETTINGS,
    SETTINGS,
    Route,
    read_settings,
)

_SETTINGS = {name.lower(): name for name in SETTINGS}
_KEYWORDS = {"requirements": "REQUIREMENTS expression", "universe": "UNIVERSE name"}
_OLD_RULES = {"set_": "SET", "eval_set_": "EVALSET", "copy_": "COPY", "delete_": "DELETE"}


def check_settings(scope: Scope) -> Iterator[Finding]:
    assignments = [line for line in scope.statements if isinstance(line, Assign)]
    for line in assignments:
        if line.name.lower() == "queue":
            yield scope.advice(
                line, "evrouter allows a variable of this name; the stock router does not"
            )
        if line.name.lower() not in _SETTINGS and not scope.is_used(line.name):
            yield from _unused(scope, line)
    if scope.route is None:
        for line in assignments:
            if line.name.lower() in _SETTINGS and not scope.is_used(line.name):
                yield scope.advice(line, "this is a setting only in a route")
        return
    values = read_settings(scope.config, scope.transform)
    last = {_SETTINGS.get(line.name.lower(), ""): line for line in assignments}
    for name, value in values.items():
        if name in last:
            yield from _setting(scope, last[name], name, value)
    yield from _grid_resource(scope, scope.route, last.get("GridResource"))


def _unused(scope: Scope, line: Assign) -> Iterator[Finding]:
    name = line.name.lower()
    old_rule = next((rule for prefix, rule in _OLD_RULES.items() if name.startswith(prefix)), None)
    if name in _KEYWORDS:
        unguarded = name == "requirements" and not scope.transform.requirements
        effect = ", so every job matches" if unguarded else ""
        yield scope.error(line, f"this only sets a variable{effect}; write `{_KEYWORDS[name]}`")
    elif line.text[0] in "+-" or old_rule:
        rule = old_rule or ("SET" if line.text[0] == "+" else "DELETE")
        yield scope.error(line, f"this only sets a variable; use {rule} to change the job")
    elif likely := difflib.get_close_matches(name, [*_SETTINGS, *_KEYWORDS], 1, 0.82):
        meant = _SETTINGS.get(likely[0]) or _KEYWORDS[likely[0]]
        message = f"no such setting, and nothing uses it; did you mean `{meant}`?"
        if nearest(name, likely):
            yield scope.error(line, message)
        elif likely[0] not in name:
            yield scope.advice(line, message)


def _setting(scope: Scope, line: Assign, name: str, value: str) -> Iterator[Finding]:
    if pasted_attributes(line.value):
        yield scope.advice(line, f"{name} is read once, without a job, so `$(MY.x)` is empty in it")
    elif not value:
        return  # that asks for the default
    elif name in INTEGER_SETTINGS and as_integer(value) is None:
        yield scope.error(line, f"{name} must be an integer; the default is used")
    elif name == "FailureRateThreshold" and as_real(value) is None:
        yield scope.error(line, f"{name} must be a number; the default is used")
    elif name == "MaxJobs" and (as_integer(value) or 0) < 0:
        yield scope.advice(line, "below zero the route takes no job; it does not mean no limit")
    elif name in EXPRESSION_SETTINGS:
        if canonical(value) is None:
            yield scope.error(line, f"{name} must be a ClassAd expression, with strings in quotes")
        elif any(found.scope == "target" for found in references(to_native(value, long_form=True))):
            message = "evrouter sees the job as TARGET here, but the stock router does not"
            yield scope.advice(line, f"{message}; drop `TARGET.`")
        yield from (scope.advice(line, message) for message in bare_user(value))


def _grid_resource(scope: Scope, route: Route, line: Assign | None) -> Iterator[Finding]:
    if route.universe != GRID_UNIVERSE:
        if line and not scope.is_used(line.name):
            yield scope.advice(line, "GridResource has no effect outside the grid universe")
    elif not (route.grid_resource or route.edit_in_place or line or scope.sets("GridResource")):
        yield advice(
            route.name,
            route.transform.where,
            "its universe is grid, the default, but it has no GridResource; "
            "give it one, or a line such as `UNIVERSE vanilla`",
        )
