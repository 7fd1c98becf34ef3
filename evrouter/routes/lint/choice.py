"""Findings about which jobs a route or transform takes."""

import re
from collections.abc import Iterator, Sequence

from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import canonical
from evrouter.classad.structure import clauses, references
from evrouter.classad.syntax import target_as_my
from evrouter.config.findings import Finding, advice
from evrouter.config.table import ConfigTable
from evrouter.config.values import SettingReader
from evrouter.routes.language.parser import universe_number
from evrouter.routes.language.statements import Assign, Command
from evrouter.routes.lint.scope import Scope
from evrouter.routes.rewrite import NOT_COPIED
from evrouter.routes.route import Route
from evrouter.routes.table import SOURCE_CONSTRAINT

_USER, _EQUALS = (
    r"(?<![\w.\"])(?:(?:MY|TARGET)\.)?User\b(?![.\"])",
    r"\s*(?:==|!=|=\?=|=!=|is|isnt)\s*",
)
_BARE_USER = re.compile(rf'{_USER}{_EQUALS}("[^"@]+")|("[^"@\s]+"){_EQUALS}{_USER}', re.IGNORECASE)
# A pattern that loses these backslashes still matches all that it did.
_HARMLESS_ESCAPE = re.compile(r"""\\(?:[./=:_@ ,;#%&~!<>'"]|-(?![^[]*\]))""")
# A site's default limit below this is meant to spread jobs over its routes. A CE's is above it.
_SPREADING_LIMIT = 1000
_NOT_IN_A_COPY = {name.lower() for name in NOT_COPIED}
_TYPICAL_JOB = Ad.of(
    dict.fromkeys(("Owner", "Cmd", "Iwd", "AcctGroup", "AccountingGroup"), '"text"')
    | dict.fromkeys(("ClusterId", "ProcId", "QDate", "JobUniverse", "JobStatus", "JobPrio"), "1")
    | dict.fromkeys(("RequestCpus", "RequestMemory", "RequestDisk", "RequestGpus"), "1")
    | {"User": '"text@example.org"'}
)


def bare_user(text: str) -> Iterator[str]:
    if match := _BARE_USER.search(text):
        name = match[1] or match[2]
        yield f"User is name@domain, so it never equals {name}; compare Owner, or add the domain"


def missing_from_copy(scope: Scope, names: Sequence[str]) -> Iterator[str]:
    for name in names if scope.makes_copies() else ():
        if name.lower() in _NOT_IN_A_COPY and not scope.sets(name):
            yield f"{name} is undefined here: a copy loses it before any transform runs"


def check_source_constraint(
    config: ConfigTable, constraint: Expression | None
) -> Iterator[Finding]:
    if constraint is None:
        return
    messages = list(bare_user(constraint.text))
    if any(reference.scope == "my" for reference in references(constraint.native)):
        messages.append(_scope_differs("MY"))
    for message in messages:
        yield advice(None, config.origin(SOURCE_CONSTRAINT), f"{SOURCE_CONSTRAINT}: {message}")


def check_tests(scope: Scope) -> Iterator[Finding]:
    """Check the lines that are picked out when the configuration loads."""
    headers = scope.transform.headers
    for index, line in enumerate(headers):
        if any(later.keyword == line.keyword for later in headers[index + 1 :]):
            yield scope.advice(line, f"only the last {line.keyword} counts, whatever `if` it is in")
        elif line.keyword == "REQUIREMENTS":
            yield from (scope.advice(line, message) for message in _requirements(scope, line))
        elif line.keyword == "UNIVERSE" and not scope.route:
            yield scope.advice(line, "UNIVERSE has an effect only in a route")
        elif line.keyword == "UNIVERSE" and universe_number(line.argument) is None:
            hint = "it takes no macros" if "$" in line.argument else "for containers write vanilla"
            yield scope.error(line, f"no such universe, so the route's is grid; {hint}")


def _requirements(scope: Scope, line: Command) -> Iterator[str]:
    expression = Expression(line.argument)
    found = list(references(expression.native))
    scopes = {reference.scope for reference in found}
    yield from bare_user(line.argument)
    if "$(" in line.argument:
        yield "REQUIREMENTS takes no macros, so `$(` is plain text here"
    if "target" in scopes:
        yield _scope_differs("TARGET")
    if not scope.route:
        yield from missing_from_copy(scope, [reference.name for reference in found])
        return
    if "my" in scopes:
        yield _scope_differs("MY")
    if "\\" in _HARMLESS_ESCAPE.sub("", line.argument):
        yield (
            "the stock router reads these backslashes in two ways and may never match, "
            "while evrouter keeps them; a class such as [0-9] works in both"
        )
    parts = [Expression(text, long_form=False) for text in clauses(expression.native)]
    known = [
        part for part in parts if all(n in _TYPICAL_JOB for n in part.attributes(_TYPICAL_JOB))
    ]
    if any(Evaluator().value(part, _TYPICAL_JOB).text == "error" for part in known):
        yield (
            "this is `error` for an ordinary job; evrouter passes over the route, "
            "but the stock router may then hide the job from every route"
        )


def _scope_differs(prefix: str) -> str:
    return (
        f"evrouter sees the job as {prefix} here, but the stock router does not; drop `{prefix}.`"
    )


def check_hidden(config: ConfigTable, routes: Sequence[Route]) -> Iterator[Finding]:
    if SettingReader(config).flag("JOB_ROUTER_ROUND_ROBIN_SELECTION", False):
        return
    tests = [_conditions(route) for route in routes]
    for index, route in enumerate(routes):
        for earlier, earlier_tests in zip(routes[:index], tests, strict=False):
            is_overflow = earlier_tests == tests[index] and _has_a_chosen_limit(config, earlier)
            is_open = earlier.max_jobs > 0 and earlier.max_idle_jobs != 0
            if earlier_tests <= tests[index] and is_open and not is_overflow:
                yield advice(
                    route.name,
                    route.transform.where,
                    f"hidden by the earlier route {earlier.name}, which matches every job that "
                    f"this one does; it gets jobs only while {earlier.name} is full",
                )
                break


def _conditions(route: Route) -> set[str]:
    """The clauses of a route's REQUIREMENTS, spelt alike, without those that always hold."""
    found = set()
    for text in clauses(target_as_my(route.requirements.native)) if route.requirements else ():
        clause = Expression(text, long_form=False)
        if not (clause.is_constant and Evaluator().holds(clause, Ad())):
            for reference in reversed(list(references(text))):
                text = text[: reference.start] + reference.name.lower() + text[reference.end :]
            found.add(canonical(text, long_form=False) or text)
    return found


def _has_a_chosen_limit(config: ConfigTable, route: Route) -> bool:
    for kind, limit in (("JOBS", route.max_jobs), ("IDLE_JOBS", route.max_idle_jobs)):
        is_set = not config.is_default(f"JOB_ROUTER_DEFAULT_MAX_{kind}_PER_ROUTE")
        if is_set and 0 <= limit < _SPREADING_LIMIT:
            return True
    return any(
        isinstance(line, Assign) and line.name.lower() in ("maxjobs", "maxidlejobs")
        for line in route.transform.body
    )
