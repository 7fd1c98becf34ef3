"""What `lint` reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    severity: Literal["error", "advice"]
    route: str | None
    """None if it is about no one route."""
    where: str
    message: str

    def __str__(self) -> str:
        subject = f"route {self.route}: " if self.route else ""
        return f"{self.where}: {self.severity}: {subject}{self.message}"


def error(route: str | None, where: str, message: str) -> Finding:
    """The configuration cannot do what it says."""
    return Finding("error", route, where, message)


def advice(route: str | None, where: str, message: str) -> Finding:
    """The configuration works, but perhaps not as meant."""
    return Finding("advice", route, where, message)
