"""Write an event to an original's logs, as its owner."""

import logging
import time

import tenacity

from evrouter.ads.ad import Ad
from evrouter.concurrency.attempts import attempts
from evrouter.daemon.actions.owners import Owners
from evrouter.daemon.actions.reporter import Reporter
from evrouter.pairs import steps
from evrouter.pairs.situation import Situation
from evrouter.processes.accounts import AccountError
from evrouter.schedd.calls import CallError
from evrouter.userlog.append import may_pass
from evrouter.userlog.entries import entries_for
from evrouter.userlog.events import FINAL_EVENTS

_FEW_ATTEMPTS = 3
_BACK_OFF = tenacity.wait_exponential(multiplier=0.5, max=30)


class UserLogs:
    def __init__(self, owners: Owners, reporter: Reporter) -> None:
        self._owners, self._reporter = owners, reporter

    async def write(self, step: steps.Log, now: Situation, original: Ad) -> None:
        ad, memory = original.with_values(step.values), now.memory
        errors: list[str] = []
        worker_failed = False

        async def append() -> None:
            nonlocal errors, worker_failed
            once, memory.knows_logs, worker_failed = not memory.knows_logs, False, False
            entries = entries_for(step.kind, now.pair.job, ad, time.time(), once=once)
            try:
                errors = await self._owners.append(ad, entries) if entries else []
            except (CallError, AccountError) as error:
                errors, worker_failed = [str(error)], isinstance(error, CallError)

        def is_worth_another(state: tenacity.RetryCallState) -> bool:
            if not errors or step.kind not in FINAL_EVENTS:
                return worker_failed and state.attempt_number < _FEW_ATTEMPTS
            # DAGMan would wait for ever without this one. But a log that has never worked will not.
            hopeful = worker_failed or memory.log_has_worked or any(map(may_pass, errors))
            if hopeful and state.attempt_number == _FEW_ATTEMPTS:
                self._reporter.note(now, "waiting for its log", errors[0], logging.WARNING)
            return hopeful and (state.seconds_since_start or 0) < now.settings.stuck_after

        await attempts(tenacity.AsyncRetrying(retry=is_worth_another, wait=_BACK_OFF), append)
        memory.log_has_worked = not errors
        for problem in errors:
            self._reporter.log_failed(now, step.kind, problem)
