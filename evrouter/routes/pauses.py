"""Routes that an administrator has paused, or has opened only in part."""

import hashlib
from dataclasses import dataclass, field, replace

from evrouter.classad.job import JobId


@dataclass
class Pause:
    by: str
    since: int
    first: int | None = None  # how many more jobs the route takes before the pause holds
    percent: float | None = None  # the share of jobs that it takes all the same

    def __str__(self) -> str:
        if self.first:
            return f"open for {self.first} more jobs, by {self.by}"
        if self.percent is not None:
            return f"open for {self.percent:g}% of jobs, by {self.by}"
        return f"paused by {self.by}"

    @property
    def is_whole(self) -> bool:
        return not self.first and self.percent is None

    @property
    def is_plain(self) -> bool:
        """One that has had `first` opens again if a job under way turns out not to count."""
        return self.first is None and self.percent is None

    def admits(self, job: JobId) -> bool:
        """A job is in a share or not for good, and is in every larger share too."""
        if self.percent is None:
            return True
        digest = hashlib.blake2b(str(job).encode(), digest_size=4).digest()
        return int.from_bytes(digest) / 2**32 * 100 < self.percent


@dataclass
class Pauses:
    """By lower-case route name. The route need not exist."""

    by_name: dict[str, Pause] = field(default_factory=dict)
    of_all: Pause | None = None
    resumed: set[str] = field(default_factory=set)  # since all were paused

    def of(self, route: str) -> Pause | None:
        key = route.lower()
        return self.by_name.get(key) or (None if key in self.resumed else self.of_all)

    def admit(self, route: str, job: JobId) -> bool:
        pause = self.by_name.get(route.lower())
        return pause is None or pause.admits(job)

    def pause(self, route: str | None, pause: Pause) -> bool:
        """None is every route. Returns whether that changes anything."""
        if route is None:
            opened = [name for name, each in self.by_name.items() if not each.is_plain]
            changed = bool(opened or self.resumed or not self.of_all)
            self.by_name.update({name: replace(pause) for name in opened})
            self.of_all, self.resumed = self.of_all or pause, set()
            return changed
        before = self.by_name.get(route.lower())
        if changed := not (before and before.is_plain and pause.is_plain):
            self.by_name[route.lower()] = pause
        return changed

    def resume(self, route: str | None) -> bool:
        """None ends the pause of all, and leaves those by name: one may be holding back a slip."""
        if route is None:
            changed, self.of_all, self.resumed = self.of_all is not None, None, set()
            return changed
        changed = self.of(route) is not None
        self.by_name.pop(route.lower(), None)
        if self.of_all:
            self.resumed.add(route.lower())
        return changed

    def copy(self) -> "Pauses":
        by_name = {name: replace(each) for name, each in list(self.by_name.items())}
        return Pauses(by_name, self.of_all, self.resumed.copy())
