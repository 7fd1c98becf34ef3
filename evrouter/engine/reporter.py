"""Tell of what is decided about a job: in the log, in the history and in the metrics."""

import logging
import time
from collections.abc import Sequence

from prometheus_client import Counter

from evrouter.classad.ad import one_line
from evrouter.classad.edit import ValueChange
from evrouter.classad.job import JobId, owner_of
from evrouter.lifecycle.pair import Job, Pair
from evrouter.lifecycle.states import (
    ROUTE_FAILURES,
    Adopted,
    Ended,
    FinalizeFailed,
    Outcome,
    Routing,
    State,
    Submitted,
)
from evrouter.routes.configuration import Configuration
from evrouter.state.history import History
from evrouter.state.history_file import HistoryEntry
from evrouter.telemetry.metrics import Metrics

log = logging.getLogger("evrouter.decisions")

# The `route` label of pairs whose route is no longer in the configuration.
DELETED_ROUTE = "(deleted)"
_LONGEST_DETAIL, _MOST_CHANGES = 4000, 100


class Reporter:
    def __init__(
        self, configuration: Configuration, history: History | None, metrics: Metrics
    ) -> None:
        self._configuration, self._history, self._metrics = configuration, history, metrics

    def changed(self, job: Job, state: State, copy: JobId | None) -> None:
        """The job has gone from `job.state` to another kind of state."""
        old, pair = job.state, job.pair
        if isinstance(state, Submitted) and isinstance(old, Routing):
            self._count_routed(old)
            self.note(Pair(pair.id, pair.original, copy), state.route, "routed")
        elif isinstance(state, Adopted) and not isinstance(old, Ended):
            self.note(pair, state.route, "adopted", level=logging.DEBUG)
        elif isinstance(state, FinalizeFailed):
            self.warn(job, "held with its finished copy", state.reason)
        elif isinstance(state, Ended) and not isinstance(old, Ended):
            outcome, reason, _ = state.ending
            if outcome is Outcome.EDITED and isinstance(old, Routing):
                self._count_routed(old)
            if outcome is not Outcome.UNCHANGED:
                level = logging.WARNING if outcome in ROUTE_FAILURES else logging.INFO
                if outcome is not Outcome.EDITED:  # that is noted with its values
                    self.note(pair, state.route, outcome.value, reason, level)
                self._metrics.finished.labels(self._label(state.route), outcome.value).inc()

    def warn(self, job: Job, what: str, detail: str) -> None:
        self.note(job.pair, job.state.route, what, detail, logging.WARNING)

    def note(
        self,
        pair: Pair,
        route: str,
        what: str,
        detail: str = "",
        level: int = logging.INFO,
        series: str | None = None,
        changes: Sequence[ValueChange] = (),
    ) -> None:
        """The history has one entry, with a count, for a pair's notes of one `series`."""
        job, copy = str(pair.id), str(pair.copy_id) if pair.copy_id else None
        route, owner = one_line(route), one_line(owner_of(pair.either))
        # The history keeps the lines, as of a traceback. The log has one line for each note.
        lines = [one_line(line) for line in detail[:_LONGEST_DETAIL].splitlines()]
        detail = " ".join(lines)
        if log.isEnabledFor(level):
            fields = {"job": job, "copy": copy, "route": route or None}
            fields |= {"owner": owner, "what": what, "detail": detail}
            text = f"{what}: {detail}" if detail else what
            line = f"job={job} copy={copy or '-'} route={route or '-'} {text}"
            log.log(level, "%s", line, extra={"fields": fields})
        if self._history:
            submitted = pair.original.integer("QDate") if pair.original else None
            series = series and f"{submitted} {copy} {what} {series}"
            entry = HistoryEntry(
                time.time(), job, submitted, copy, route, owner, what, "\n".join(lines), series
            )
            if changes:
                shown = [
                    [text and one_line(text) for text in each] for each in changes[:_MOST_CHANGES]
                ]
                entry = entry._replace(changes=shown)
            self._history.add(entry)

    def count(self, counter: Counter, route: str) -> None:
        counter.labels(self._label(route)).inc()

    def _count_routed(self, state: Routing) -> None:
        self.count(self._metrics.routed, state.route)
        self._metrics.latency.labels(self._label(state.route)).observe(
            time.monotonic() - state.since
        )

    def _label(self, name: str) -> str:
        route = self._configuration.table.route(name)
        return route.name if route else DELETED_ROUTE
