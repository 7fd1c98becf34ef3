"""How many jobs have each change of each attribute, for a preview."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from evrouter.classad.ad import printable
from evrouter.classad.edit import ValueChange
from evrouter.classad.job import JobId


class ChangeCounts:
    def __init__(self) -> None:
        self._counts: Counter[ValueChange] = Counter()
        self._samples: dict[ValueChange, JobId] = {}

    def add(self, job: JobId, changes: Iterable[ValueChange]) -> None:
        for change in changes:
            self._counts[change] += 1
            self._samples.setdefault(change, job)

    def update(self, later: "ChangeCounts") -> None:
        self._counts.update(later._counts)
        for change, job in later._samples.items():
            self._samples.setdefault(change, job)

    def report(self, most: int | None = None) -> list[dict[str, Any]]:
        """Attributes with the most jobs come first, each with its `most` commonest changes."""
        attributes: dict[str, dict[str, Any]] = {}
        for change, jobs in self._counts.most_common():
            name, before, after = change
            entry = attributes.get(name.lower()) or attributes.setdefault(
                name.lower(), {"attribute": name, "jobs": 0, "distinct": 0, "changes": []}
            )
            entry["jobs"] += jobs
            entry["distinct"] += 1
            if most is None or entry["distinct"] <= most:
                sample = str(self._samples[change])
                values = {"before": printable(before), "after": printable(after)}
                entry["changes"].append(values | {"jobs": jobs, "sample": sample})
        return sorted(attributes.values(), key=lambda entry: -entry["jobs"])
