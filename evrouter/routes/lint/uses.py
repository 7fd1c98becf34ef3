"""Every place in the configuration that holds an expression or names an attribute."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from evrouter.classad.expression import Expression
from evrouter.classad.structure import references, without_trailing_text
from evrouter.classad.syntax import ATTRIBUTE_NAME, to_native
from evrouter.config.findings import Finding, advice
from evrouter.config.macros import without_macros
from evrouter.config.policy import SYSTEM_POLICY_CODE, Policy
from evrouter.config.table import ConfigTable
from evrouter.errors import MacroError
from evrouter.routes.language.statements import Assign, Branch, Command, Statement
from evrouter.routes.lint.scope import FROM_THE_JOB, Scope, pasted_attributes
from evrouter.routes.route import EXPRESSION_SETTINGS

_EXPRESSION_SETTINGS = {name.lower() for name in EXPRESSION_SETTINGS}
_DEFINED = re.compile(r"\bdefined\s+MY\.(\w+)", re.IGNORECASE)


class Use(NamedTuple):
    place: Finding
    """Its message is how each finding about the place starts."""
    native: str = ""
    """The expression, with a stand-in for what a job supplies."""
    named: tuple[str, ...] = ()
    """Attributes that are read outside the expression."""
    sets: str | None = None
    is_evaluated: bool = False
    """By the router. A stored expression is evaluated later, by another program."""
    is_certain: bool = False
    """The router evaluates it whichever way a job takes, so a fault in it is an error."""

    @property
    def reads(self) -> list[str]:
        names = [*self.named, *(reference.name for reference in references(self.native))]
        return [name for name in names if FROM_THE_JOB not in name]

    def finding(self, message: str, *, is_certain: bool = False) -> Finding:
        place = self.place
        severity: Literal["error", "advice"] = "error" if is_certain else "advice"
        return Finding(severity, place.route, place.where, place.message + message)


def uses_in(scope: Scope) -> Iterator[Use]:
    tests = [line for line in scope.transform.headers if line.keyword == "REQUIREMENTS"]
    for test in tests[-1:]:
        native = to_native(test.argument, long_form=True)
        yield Use(scope.advice(test, ""), native, is_evaluated=True, is_certain=True)
    for line in scope.statements:
        if use := _use(scope, line):
            is_certain = use.is_evaluated and scope.is_unconditional(line)
            yield use._replace(is_certain=is_certain)


def _use(scope: Scope, line: Statement) -> Use | None:
    place, pasted = scope.advice(line, ""), tuple(pasted_attributes(line.text))
    if isinstance(line, Branch):
        return Use(place, named=(*pasted, *_DEFINED.findall(line.text)))
    if isinstance(line, Assign):
        if scope.route and line.name.lower() in _EXPRESSION_SETTINGS:
            return Use(place, _native(scope, line.value, long_form=True), is_evaluated=True)
        return Use(place, named=pasted)
    if not isinstance(line, Command) or line.pattern:
        return None
    if line.keyword in ("COPY", "RENAME", "DELETE"):
        is_plain = line.keyword != "DELETE" and ATTRIBUTE_NAME.fullmatch(line.argument)
        return Use(place, named=(line.name,), sets=line.argument if is_plain else None)
    is_evaluated = line.keyword.startswith("EVAL")
    native = _native(scope, line.argument, long_form=not is_evaluated)
    if is_evaluated:
        native = without_trailing_text(native)
    sets = None if line.keyword == "EVALMACRO" else line.name
    return Use(place, native, pasted, sets, is_evaluated)


def _native(scope: Scope, text: str, *, long_form: bool) -> str:
    try:
        expanded = scope.expanded(text).text
    except MacroError:
        expanded = None
    return to_native(expanded or without_macros(text, FROM_THE_JOB), long_form=long_form)


def use_in_setting(config: ConfigTable, name: str, expression: Expression) -> Use:
    place = advice(None, config.origin(name), f"{name}: ")
    return Use(place, expression.native, is_evaluated=True, is_certain=True)


def uses_in_policy(config: ConfigTable, policy: Policy) -> Iterator[Use]:
    """The schedd evaluates these too, and may have functions and maps that the router lacks."""
    for rule in policy.rules:
        parts = {"": rule.test, "_REASON": rule.reason, "_SUBCODE": rule.subcode}
        for end, expression in parts.items():
            if expression and rule.hold_code == SYSTEM_POLICY_CODE:
                yield use_in_setting(config, rule.name + end, expression)._replace(is_certain=False)
