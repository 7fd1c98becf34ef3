"""Run statements on an ad. Variables last from one transform to the next."""

import re
from typing import NamedTuple

from evrouter.classad.ad import Ad, unquote
from evrouter.classad.cache import BoundedCache
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.host_pcre2 import PatternError
from evrouter.classad.parsing import ExpressionError, canonical, excerpt, survives_long_form
from evrouter.classad.structure import without_trailing_text
from evrouter.classad.syntax import ATTRIBUTE_NAME, is_protected, protect, to_native
from evrouter.classad.value import TOO_COSTLY, WHY_TOO_COSTLY
from evrouter.config.macro_functions import pasted
from evrouter.config.macros import Expander
from evrouter.config.table import ConfigTable
from evrouter.errors import MacroError
from evrouter.routes.language import conditions
from evrouter.routes.language.name_pattern import substitute
from evrouter.routes.language.statements import (
    Assign,
    Command,
    Conditional,
    Invalid,
    Skipped,
    Statement,
    TransformError,
)

_VARIABLE_NAME = re.compile(r"[\w./]+", re.ASCII)
_BUILT_IN = {
    "isclusterad": "0",
    "islinux": "1",
    "iswindows": "0",
    "iterating": "0",
    "latematerialization": "0",
}

_expressions: BoundedCache[str, Expression | None] = BoundedCache(2 << 20)


class Change(NamedTuple):
    """One edit, or with `skipped`, a line that did less than it says. None is "absent"."""

    attribute: str
    before: str | None
    after: str | None
    where: str
    statement: str
    skipped: str | None = None


class Variables:
    """The macros that a transform sees: its own, then `MY.x`, then the configuration."""

    __slots__ = ("_config", "_job", "own")

    def __init__(self, config: ConfigTable, job: Ad | None) -> None:
        self._config = config
        self._job = job
        self.own = _BUILT_IN.copy()

    def lookup(self, name: str) -> str | None:
        key = name.lower()
        value = self.own.get(key)
        if value is not None:
            return value
        if self._job is not None and key[:3] == "my." and (entry := self._job.entries.get(key[3:])):
            text = canonical(entry[1]) or entry[1]
            string = unquote(text)
            return protect(text if string is None else string)
        return self._config.raw(key) or None


class Interpreter:
    """Edits `ad` in place. With no ad it only sets variables, as loading a route does."""

    def __init__(
        self,
        config: ConfigTable,
        ad: Ad | None,
        evaluator: Evaluator,
        trace: list[Change] | None = None,
    ) -> None:
        self._job = ad
        self._ad = Ad() if ad is None else ad
        self._trace = trace
        self._variables = Variables(config, ad)
        self.macros = Expander(self._variables.lookup, ad, evaluator)
        self._line_breaks: dict[str, Statement] = {}
        # Long form prints 16 digits of a real. Later statements must still see all 17.
        self._rounded: dict[str, str] = {}

    def run(self, body: tuple[Statement, ...]) -> None:
        for statement in body:
            try:
                if isinstance(statement, Command):
                    if self._job is not None:
                        self._command(statement)
                elif isinstance(statement, Assign):
                    self._assign(statement)
                elif isinstance(statement, Conditional):
                    self._choose(statement)
                elif isinstance(statement, Skipped):
                    self._skip(statement, "", statement.reason)
                elif isinstance(statement, Invalid):
                    raise TransformError.at(statement, statement.reason)
            except (MacroError, PatternError) as error:
                raise TransformError.at(statement, error) from None

    def finish(self) -> None:
        """Leave every value fit to be written in long form."""
        if self._rounded or self._line_breaks:
            for name, text in list(self._ad.items()):
                if text in self._line_breaks:
                    reason = f"the value of {name} holds a line break, which no job ad can"
                    raise TransformError.at(self._line_breaks[text], reason)
                if text in self._rounded:
                    self._ad[name] = self._rounded[text]

    def put(self, statement: Statement, name: str, text: str | None) -> None:
        """Set an attribute, or with None delete it."""
        if self._trace is not None and (before := self._ad.get(name)) != text:
            after = self._rounded.get(text or "", text)
            before = self._rounded.get(before or "", before)
            self._trace.append(Change(name, before, after, statement.where, statement.text))
        if text is None:
            self._ad.discard(name)
        else:
            self._ad[name] = text

    def _skip(self, statement: Statement, name: str, reason: str) -> None:
        if self._trace is not None:
            value = self._ad.get(name)
            self._trace.append(Change(name, value, value, statement.where, statement.text, reason))

    def _choose(self, conditional: Conditional) -> None:
        for branch in conditional.branches:
            try:
                taken = branch.condition is None or conditions.is_true(
                    branch.condition, self.macros, self._job
                )
            except (conditions.ConditionError, MacroError) as error:
                raise TransformError.at(branch, error) from None
            self._report_complaints(branch, "")
            if taken:
                self.run(branch.body)
                return

    def _report_complaints(self, statement: Statement, name: str) -> None:
        for complaint in self.macros.complaints:
            self._skip(statement, name, complaint)
        self.macros.complaints.clear()

    def _assign(self, statement: Assign) -> None:
        name, value = self.macros.expand(statement.name), statement.value
        if not _VARIABLE_NAME.fullmatch(name):
            raise TransformError.at(statement, f"{excerpt(name)} cannot name a variable")
        if "$" in value:
            value = self.macros.expand_self(name, value)
        if statement.separator and (earlier := self._variables.lookup(name)):
            value = earlier + statement.separator + value
        self._variables.own[name.lower()] = value

    def _command(self, command: Command) -> None:
        keyword, name, argument = command.keyword, command.name, command.argument
        if keyword == "DEFAULT" and name in self._ad:
            return
        if "$" in argument:
            argument = self.macros.expand(argument)
            self._report_complaints(command, name)
        if command.pattern:
            for matched, groups in command.pattern.matches(self._ad.items()):
                self._move(command, matched, substitute(argument, groups))
        elif keyword in ("COPY", "RENAME", "DELETE"):
            self._move(command, name, argument)
        elif keyword != "EVALMACRO" and not ATTRIBUTE_NAME.fullmatch(name):
            self._skip(command, name, f"{excerpt(name)} is not a valid attribute name")
        elif keyword in ("SET", "DEFAULT"):
            self._set(command, argument)
        else:
            self._evaluate(command, argument)

    def _move(self, command: Command, name: str, new_name: str) -> None:
        if command.keyword == "DELETE":
            self.put(command, name, None)
        elif not ATTRIBUTE_NAME.fullmatch(new_name):
            self._skip(command, name, f"{excerpt(new_name)} is not a valid attribute name")
        elif (text := self._ad.get(name)) is not None:
            if command.keyword == "RENAME":
                self.put(command, name, None)
            self.put(command, new_name, text)

    def _set(self, command: Command, argument: str) -> None:
        text = canonical(argument)
        if text is None:
            self._skip(command, command.name, f"not a valid expression: {excerpt(argument)}")
            return
        if is_protected(argument) and '\\"' in text and not survives_long_form(argument):
            raise TransformError.at(command, "the job's text ends in a backslash inside a string")
        self._store(command, text)

    def _evaluate(self, command: Command, argument: str) -> None:
        expression = native_expression(argument)
        if expression is None:
            self._skip(command, command.name, f"not a valid expression: {excerpt(argument)}")
            return
        if expression.text != argument:
            self._skip(command, command.name, f"all after {excerpt(expression.text)}")
        value = self.macros.evaluator.value(expression, self._ad)
        if value is TOO_COSTLY:
            raise TransformError.at(command, WHY_TOO_COSTLY)
        if command.keyword == "EVALMACRO":
            from_job = is_protected(argument) or not expression.is_constant
            self._variables.own[command.name.lower()] = pasted(value, value.text, from_job)
            return
        text = value.text
        if isinstance(value.scalar, float) and text[0] != "r" and float(text) != value.scalar:
            text = repr(value.scalar)
            self._rounded[text] = value.text
        elif value.native and '\\"' in text and not survives_long_form(value.native, False):
            raise TransformError.at(command, "a string inside the value ends in a backslash")
        self._store(command, text)

    def _store(self, command: Command, text: str) -> None:
        if "\n" in text:
            self._line_breaks[text] = command
        self.put(command, command.name, text)


def native_expression(text: str) -> Expression | None:
    """The expression of an EVALSET or EVALMACRO, or None if it is not valid.

    Unlike SET, these ignore what follows a complete expression; `.text` is then the shorter.
    """
    if text in _expressions:
        return _expressions.get(text)
    expression = _try_native(text)
    if expression is None:
        expression = _try_native(without_trailing_text(to_native(text, long_form=False)))
    return _expressions.remember(text, expression, 3 * len(text))


def _try_native(text: str) -> Expression | None:
    try:
        return Expression(text, long_form=False, as_target=False)
    except ExpressionError:
        return None
