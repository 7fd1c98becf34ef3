"""Tell of a job's progress: a line in the log, and the metrics that count it."""

import logging
import time

from evrouter.ads.ad import Ad
from evrouter.ads.job import JobId
from evrouter.daemon.configuration import Configuration
from evrouter.pairs.endings import ROUTE_FAILURES, Ending, Outcome
from evrouter.pairs.pair import owner_of
from evrouter.pairs.situation import Situation
from evrouter.telemetry.decisions import Decisions
from evrouter.telemetry.metrics import Metrics
from evrouter.userlog.events import Kind

# The `route` label of pairs whose route is no longer in the configuration.
DELETED_ROUTE = "(deleted)"


class Reporter:
    def __init__(
        self, configuration: Configuration, decisions: Decisions, metrics: Metrics
    ) -> None:
        self._configuration, self._decisions, self._metrics = configuration, decisions, metrics

    def note(self, now: Situation, what: str, detail: str = "", level: int = logging.INFO) -> None:
        self._record(now, now.pair.copy_id, what, detail, level)

    def routed(self, now: Situation, copy: JobId | None) -> None:
        label = self._label(now)
        self._metrics.routed.labels(label).inc()
        self._metrics.latency.labels(label).observe(time.monotonic() - now.memory.chosen_at)
        if not now.memory.in_place:
            self._record(now, copy, "routed", "", logging.INFO)

    def ended(self, now: Situation, ending: Ending) -> None:
        if ending.outcome is Outcome.UNCHANGED:
            return
        level = logging.WARNING if ending.outcome in ROUTE_FAILURES else logging.INFO
        self.note(now, ending.outcome.value, ending.reason, level)
        self._metrics.finished.labels(self._label(now), ending.outcome.value).inc()

    def log_failed(self, now: Situation, kind: Kind, problem: str) -> None:
        self._metrics.user_log_errors.inc()
        self.note(now, f"{kind.name.lower()} event not written", problem, logging.WARNING)

    def _label(self, now: Situation) -> str:
        route = self._configuration.table.route(now.memory.route)
        return route.name if route else DELETED_ROUTE

    def _record(
        self, now: Situation, copy: JobId | None, what: str, detail: str, level: int
    ) -> None:
        owner = owner_of(now.pair.original or now.pair.copy or Ad())
        self._decisions.record(now.pair.job, copy, now.memory.route, owner, what, detail, level)
