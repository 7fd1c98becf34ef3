"""What can be known about one route or transform before there is a job."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from evrouter.classad.expression import Expression
from evrouter.classad.parsing import excerpt
from evrouter.config.findings import Finding, advice, error
from evrouter.config.macros import Expander, without_macros
from evrouter.config.table import ConfigTable
from evrouter.routes.language.interpreter import Variables
from evrouter.routes.language.statements import Assign, Command, Statement, Transform, flatten
from evrouter.routes.route import SETTINGS, Route

FROM_THE_JOB = "from_the_job"
"""Stands in an expanded argument for text that only a job can supply."""

ROUTE_SETTINGS = {name.lower() for name in SETTINGS}
STRING = re.compile(r'"(?>(?:\\"|[^"])*)"')

_PASTED_ATTRIBUTE = re.compile(r"\$\w*\(MY\.(\w+)", re.IGNORECASE)

_NAMED = re.compile(r"(?:[(,]|\bdefined\s)\s*([\w.]+)")
_ARGUMENTS = re.compile(r"\$\w+\(([^)\n]*)")
_BUILT = re.compile(r"\$\(([\w.]+)\$")


class Expansion(NamedTuple):
    text: str | None
    """None if it cannot be told."""
    unset: Sequence[str] = ()
    """Macros that nothing sets, and that have no default."""
    complaints: Sequence[str] = ()
    """From functions that fail for every job."""


class _Unknown(Exception):
    """A variable's text depends on the way that a job takes through the transforms."""


class Scope:
    """`route` is None for a pre- or post-route transform. `others` share its variables."""

    def __init__(
        self,
        config: ConfigTable,
        transform: Transform,
        route: Route | None,
        others: Sequence[Transform],
        routes: Sequence[Route],
        source_constraint: Expression | None,
    ) -> None:
        self.config = config
        self.transform = transform
        self.route = route
        self.routes = routes
        self.source_constraint = source_constraint
        self.statements = flatten(transform.body)
        self.all_statements = self.statements + [
            line for other in others if other is not transform for line in flatten(other.body)
        ]
        self._configured = Variables(config, None)
        self._assignments: dict[str, list[Statement]] = {}
        for line in self.all_statements:
            if isinstance(line, Assign) or (
                isinstance(line, Command) and line.keyword == "EVALMACRO"
            ):
                self._assignments.setdefault(line.name.lower(), []).append(line)

    def error(self, line: Statement, message: str) -> Finding:
        return error(
            self.route.name if self.route else None, line.where, self._about(line, message)
        )

    def advice(self, line: Statement, message: str) -> Finding:
        name = self.route.name if self.route else None
        return advice(name, line.where, self._about(line, message))

    def _about(self, line: Statement, message: str) -> str:
        subject = "" if self.route else f"transform {self.transform.name}: "
        return f"{subject}`{excerpt(line.text)}`: {message}"

    def is_unconditional(self, line: Statement) -> bool:
        return any(line is statement for statement in self.transform.body)

    def makes_copies(self) -> bool:
        """Whether this always works on a copy, never on a job edited in place."""
        routes = [self.route] if self.route else self.routes
        return not any(route.edit_in_place for route in routes)

    def sets(self, attribute: str) -> bool:
        """Whether some line may give the attribute a value."""
        return any(
            (line.argument if line.keyword in ("COPY", "RENAME") else line.name).lower()
            == attribute.lower()
            for line in self.all_statements
            if isinstance(line, Command) and line.keyword not in ("DELETE", "EVALMACRO")
        )

    def assigns(self, variable: str) -> bool:
        return variable.lower() in self._assignments

    def is_used(self, variable: str) -> bool:
        """Anywhere in the configuration, which has the text of every route."""
        names, starts = _uses(self.config)
        return variable.lower() in names or variable.lower().startswith(starts)

    def expanded(self, text: str) -> Expansion:
        """Raises MacroError."""
        unset: list[str] = []
        from_job: list[str] = []

        def lookup(name: str) -> str | None:
            lines = self._assignments.get(name.lower(), [])
            configured = self._configured.lookup(name)
            if name.lower().startswith("my.") or any(isinstance(line, Command) for line in lines):
                from_job.append(name)
                return FROM_THE_JOB
            if not lines:
                if FROM_THE_JOB in name or any("$" in variable for variable in self._assignments):
                    raise _Unknown
                if configured is None and self.config.raw(name) is None:
                    unset.append(name)
                return configured
            only = lines[0]
            if len(lines) > 1 or configured or not isinstance(only, Assign) or only.separator:
                raise _Unknown
            if f"({name.lower()}" in only.value.lower():
                raise _Unknown
            if "$EVAL(" in only.value:
                from_job.append(name)
            return only.value

        def noting(name: str) -> str | None:
            value = lookup(name)
            texts.append(value or "")
            return value

        texts = [text]
        expander = Expander(noting)
        try:
            result = expander.expand(text)
        except _Unknown:
            return Expansion(None)
        # A function takes a name that is not set for plain text.
        written = " ".join(texts).lower()
        unset = [name for name in unset if f"$({name.lower()})" in written]
        # A function that failed may have wanted the job's value.
        if from_job and (expander.complaints or FROM_THE_JOB not in result):
            return Expansion(without_macros(text, FROM_THE_JOB))
        return Expansion(result, unset, expander.complaints)


@lru_cache(maxsize=1)
def _uses(config: ConfigTable) -> tuple[set[str], tuple[str, ...]]:
    """The names that macros and conditions may read, and the starts of those that macros build."""
    text = "\n".join(setting.raw for setting in config.settings()).lower()
    names = [*_NAMED.findall(text), *re.findall(r"[\w.]+", " ".join(_ARGUMENTS.findall(text)))]
    return {*names, *(name.partition(".")[0] for name in names)}, tuple(set(_BUILT.findall(text)))


def pasted_attributes(text: str) -> list[str]:
    """The x of every `$(MY.x)` and `$FUNCTION(MY.x)`."""
    return _PASTED_ATTRIBUTE.findall(text)
