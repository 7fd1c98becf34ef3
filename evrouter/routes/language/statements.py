"""The statements of the route language, as the parser hands them to the interpreter."""

from dataclasses import dataclass

from evrouter.classad.expression import Expression
from evrouter.classad.parsing import excerpt
from evrouter.errors import EvrouterError
from evrouter.routes.language.name_pattern import NamePattern


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    where: str


@dataclass(frozen=True, slots=True)
class Assign(Statement):
    """`name = value`, or with a `separator`, `name += value`."""

    name: str
    value: str
    separator: str | None = None


@dataclass(frozen=True, slots=True)
class Command(Statement):
    """SET, DEFAULT, EVALSET, EVALMACRO, COPY, RENAME or DELETE."""

    keyword: str
    name: str
    argument: str
    pattern: NamePattern | None = None
    stock_differs: str | None = None
    """What the stock router does with this line instead of what it says."""


@dataclass(frozen=True, slots=True)
class Skipped(Statement):
    """A line that can never take effect, and does not fail the job."""

    reason: str
    is_warning: bool = False


@dataclass(frozen=True, slots=True)
class Invalid(Statement):
    """A line that fails any job that reaches it."""

    reason: str


@dataclass(frozen=True, slots=True)
class Branch(Statement):
    condition: str | None
    """None for `else`."""
    body: tuple[Statement, ...]


@dataclass(frozen=True, slots=True)
class Conditional(Statement):
    branches: tuple[Branch, ...]


@dataclass(frozen=True, slots=True)
class Transform:
    """A route's body, or a pre- or post-route transform."""

    name: str
    where: str
    body: tuple[Statement, ...]
    requirements: Expression | None
    universe: int | None
    headers: tuple[Command, ...]
    """The NAME, REQUIREMENTS, UNIVERSE and TRANSFORM lines, which are not run."""


class TransformError(EvrouterError):
    """A route or transform cannot be loaded, or cannot be applied to this job."""

    def __init__(self, where: str, reason: str) -> None:
        super().__init__(where, reason)
        self.where = where
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}"

    @classmethod
    def at(cls, statement: Statement, reason: object) -> "TransformError":
        return cls(statement.where, f"`{excerpt(statement.text)}`: {reason}")


def flatten(body: tuple[Statement, ...]) -> list[Statement]:
    """Every statement in order, each branch followed by what it holds."""
    found: list[Statement] = []
    for statement in body:
        if isinstance(statement, Conditional):
            for branch in statement.branches:
                found += [branch, *flatten(branch.body)]
        else:
            found.append(statement)
    return found
