"""What `check` reports, and what `run` warns of."""

import re
from dataclasses import dataclass
from typing import Literal

_LINE_NUMBER = re.compile(r", (?:line|statement) [0-9]+")


@dataclass(frozen=True, slots=True)
class Finding:
    severity: Literal["error", "advice", "note"]
    route: str | None
    """None if it is about no one route."""
    where: str
    message: str

    @property
    def identity(self) -> tuple[str, str | None, str]:
        """Stays the same when lines are added above the finding's own."""
        return self.severity, self.route, _LINE_NUMBER.sub("", self.message)

    def __str__(self) -> str:
        if self.severity == "note":
            return f"note: {self.message}"
        subject = f"route {self.route}: " if self.route else ""
        return f"{self.where}: {self.severity}: {subject}{self.message}"


def error(route: str | None, where: str, message: str) -> Finding:
    """The configuration cannot do what it says."""
    return Finding("error", route, where, message)


def advice(route: str | None, where: str, message: str) -> Finding:
    """The configuration works, but perhaps not as meant."""
    return Finding("advice", route, where, message)


def note(message: str) -> Finding:
    """Something was not tested, or does not apply."""
    return Finding("note", None, "", message)
