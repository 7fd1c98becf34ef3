"""Findings about the lines that edit a job."""

import re
from collections.abc import Iterator, Sequence

from evrouter.classad.expression import Expression
from evrouter.classad.parsing import ExpressionError, canonical, excerpt
from evrouter.classad.structure import clauses, references
from evrouter.classad.syntax import ATTRIBUTE_NAME
from evrouter.config.findings import Finding
from evrouter.config.macros import without_macros
from evrouter.errors import MacroError
from evrouter.routes.language.interpreter import native_expression
from evrouter.routes.language.statements import Branch, Command, Invalid, Skipped
from evrouter.routes.lint.choice import bare_user, missing_from_copy
from evrouter.routes.lint.scope import (
    FROM_THE_JOB,
    ROUTE_SETTINGS,
    STRING,
    Scope,
    pasted_attributes,
)

_STORING = ("SET", "DEFAULT")
_PER_JOB = {
    "globaljobid",
    "clusterid",
    "procid",
    "qdate",
    "routedfromjobid",
    "enteredcurrentstatus",
}
_USERS = {"owner", "user", "osuser"}
_NAME = r"(?:MY\.)?(?:Owner|User)|splitUserName\((?:MY\.)?User\)\[0\]"
_ONE_USER = re.compile(rf'(?:{_NAME}) =[=?]=? "[^"]*"|"[^"]*" =[=?]=? (?:{_NAME})', re.IGNORECASE)
_INNER_SCOPE = re.compile(r"\[[^\]]*=|countMatches|evalInEachContext", re.IGNORECASE)
_NOT_A_MACRO = re.compile(r"(?<!\$)\$\([\w.]+:")
# These cannot hold a quote or a dollar sign.
_PLAIN = re.compile(r"Owner|User|\w*Id|QDate|Job(?:Prio|Status|Universe)|Request\w+|Num\w+", re.I)


def check_statements(scope: Scope) -> Iterator[Finding]:
    for line in scope.statements:
        if isinstance(line, Invalid):
            yield scope.error(line, f"fails every job that reaches it: {line.reason}")
        elif isinstance(line, Skipped) and not line.is_warning:
            yield scope.error(line, f"is skipped: {line.reason}")
        elif isinstance(line, Branch) and line.condition is None and len(line.text.split()) > 1:
            if not line.text.split()[1].startswith("#"):
                yield scope.error(line, "what follows `else` is ignored; write `elif`")
        elif isinstance(line, Branch) and line.condition:
            try:
                scope.expanded(line.condition)
            except MacroError as failure:
                yield scope.error(line, f"fails every job that reaches it: {failure}")
        elif isinstance(line, Command):
            try:
                yield from _command(scope, line)
            except MacroError as failure:
                yield scope.error(line, f"fails every job that reaches it: {failure}")


def _command(scope: Scope, line: Command) -> Iterator[Finding]:
    if line.stock_differs:
        yield scope.advice(line, f"evrouter does this, but the stock router {line.stock_differs}")
    if not line.pattern and line.keyword != "EVALMACRO" and not ATTRIBUTE_NAME.fullmatch(line.name):
        hint = "; macros are not expanded in the first argument" if "$" in line.name else ""
        yield scope.error(line, f"is skipped: {line.name} is not a valid attribute name{hint}")
        return
    needed = pasted_attributes(line.argument)
    text, unset, complaints = scope.expanded(line.argument)
    if scope.is_unconditional(line):
        yield from (scope.error(line, complaint) for complaint in complaints)
    if text and _NOT_A_MACRO.search(text):
        yield scope.advice(line, "a `$(` stays as text; a default cannot hold signs such as - or *")
    if line.keyword == "DELETE":
        if line.argument and not line.argument.startswith("#"):
            yield scope.error(line, "DELETE takes one name; the rest is ignored")
    elif line.keyword in ("COPY", "RENAME"):
        needed += [] if line.pattern else [line.name]
        new_name = re.sub(r"\\[0-9]", "x", text) if text and line.pattern else text
        if new_name is not None and not ATTRIBUTE_NAME.fullmatch(new_name):
            yield scope.error(
                line, f"is skipped: {excerpt(new_name)} is not a valid attribute name"
            )
    elif expression := _expression(line, text):
        if line.keyword not in _STORING:
            needed += [found.name for found in references(expression.native)]
        yield from _meaning(scope, line, expression)
    elif text and line.keyword not in _STORING and (head := native_expression(text)):
        rest = text[len(head.text) :].strip()
        if FROM_THE_JOB not in text and not rest.startswith("#"):
            kind = scope.advice if rest.partition("#")[0].strip() == ";" else scope.error
            yield kind(line, f"all after {excerpt(head.text)} is ignored")
    elif text is not None and _is_surely_invalid(scope, line, text, unset):
        why = f"nothing sets $({unset[0]})" if unset else "not a valid ClassAd expression"
        if FROM_THE_JOB in text:
            yield scope.advice(line, f"is skipped unless the job's text completes it: {why}")
        else:
            yield scope.error(line, f"is skipped: {why}")
    yield from (scope.advice(line, message) for message in missing_from_copy(scope, needed))
    yield from _pasted_text(scope, line)


def _expression(line: Command, text: str | None) -> Expression | None:
    if text is None:
        text = without_macros(line.argument, FROM_THE_JOB)
    try:
        return Expression(text, long_form=line.keyword in _STORING)
    except ExpressionError:
        return None


def _is_surely_invalid(scope: Scope, line: Command, text: str, unset: Sequence[str]) -> bool:
    if FROM_THE_JOB in text and _expression(line, text.replace(FROM_THE_JOB, "1")):
        return False
    # A shared transform may use a variable that only some routes set, and be skipped for others.
    return not unset or (scope.is_unconditional(line) and scope.route is not None)


def _meaning(scope: Scope, line: Command, expression: Expression) -> Iterator[Finding]:
    name = line.name.lower()
    yield from (scope.advice(line, message) for message in bare_user(expression.text))
    if line.keyword == "EVALMACRO":
        return
    if line.keyword in _STORING and name in _own_names(expression):
        written = _expression(line, None)
        is_certain = (
            written and name in _own_names(written) and not _INNER_SCOPE.search(written.text)
        )
        yield (scope.error if is_certain else scope.advice)(
            line,
            f"{line.name} would refer to itself and never have a value; "
            f"use EVALSET, or paste the old expression with $(MY.{line.name})",
        )
    if name in ROUTE_SETTINGS - {"gridresource"}:
        yield scope.advice(line, f"this edits the job; the route's setting is `{line.name} = ...`")
    if name == "requirements":
        yield from (scope.advice(line, text) for text in _job_requirements(scope, line, expression))


def _own_names(expression: Expression) -> set[str]:
    return {r.name.lower() for r in references(expression.native) if r.scope != "target"}


def _job_requirements(scope: Scope, line: Command, expression: Expression) -> Iterator[str]:
    if line.keyword == "EVALSET":
        if any(found.scope == "target" for found in references(expression.native)):
            yield "this is evaluated now, with no machine as TARGET; use SET"
        return
    if per_job := _per_job_values(scope, line):
        yield (
            f"{per_job[0]} differs from job to job, so the negotiator must match each job "
            "on its own; keep it out of Requirements"
        )
    guards = [scope.transform.requirements, scope.source_constraint]
    is_guarded = any(
        found.name.lower() in _USERS
        for guard in guards
        if guard
        for found in references(guard.native)
    )
    if scope.is_unconditional(line) and not is_guarded:
        for clause in clauses(expression.native):
            text = canonical(clause, long_form=False) or ""
            if _ONE_USER.fullmatch(text):
                yield (
                    f"every job gets `{text}` in its Requirements, so other users' jobs never "
                    "run; test the user in the REQUIREMENTS line instead"
                )


def _per_job_values(scope: Scope, line: Command) -> list[str]:
    """Those in the line's value, or in other values that transforms store and it refers to."""
    stored = [s for s in scope.all_statements if isinstance(s, Command) and s.keyword in _STORING]
    found, pending, seen = [], [line], {line.name.lower()}
    while pending:
        current = pending.pop()
        expression = _expression(current, None)
        names = pasted_attributes(current.argument)
        names += [
            r.name
            for r in references(expression.native if expression else "")
            if r.scope != "target"
        ]
        found += [name for name in names if name.lower() in _PER_JOB]
        new = {name.lower() for name in names} - seen
        seen |= new
        pending += [other for other in stored if other.name.lower() in new]
    return found


def _pasted_text(scope: Scope, line: Command) -> Iterator[Finding]:
    """Only in routes: packaged transforms, which a site cannot change, do this all the time."""
    strings = STRING.findall(line.argument) if scope.route else []
    names = [
        name for text in strings for name in pasted_attributes(text) if not _PLAIN.fullmatch(name)
    ]
    if names:
        yield scope.advice(
            line,
            f"if a job's {' or '.join(dict.fromkeys(names))} holds a quote or `$(`, evrouter "
            "keeps it as text but the stock router does not; "
            "EVALSET with strcat() is safe in both",
        )
