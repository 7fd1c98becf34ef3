"""Write an original's events: to its own logs as its account, and to `EVENT_LOG` as HTCondor's."""

import asyncio
import contextlib
import errno
from functools import partial

import msgspec
import tenacity

from evrouter.classad.ad import Ad
from evrouter.classad.job import JobId, owner_of
from evrouter.concurrency import Batcher, retried
from evrouter.engine.owners import Owners
from evrouter.engine.parts import Parts
from evrouter.errors import CallError
from evrouter.lifecycle import steps
from evrouter.lifecycle.pair import Job
from evrouter.lifecycle.states import Logged
from evrouter.routes.configuration import Context
from evrouter.userlog.append import LogError, append_all
from evrouter.userlog.attributes import Attributes
from evrouter.userlog.entries import Entry, entries_for
from evrouter.userlog.event_log import append_to_event_log
from evrouter.userlog.events import FINAL_EVENTS, Kind
from evrouter.workers.accounts import Account, AccountError, condor_account
from evrouter.workers.pool import Call

_FEW_ATTEMPTS = 3
_BACK_OFF = tenacity.wait_exponential(multiplier=0.5, max=30)
_TIMEOUT, _WAIT_FOR_EVENT_LOG = 60, 30
_Results = list[LogError | None]


class EventWriter:
    def __init__(self, parts: Parts, owners: Owners) -> None:
        self._parts, self._owners = parts, owners
        self._to_user_logs: dict[Account, Batcher[Entry, LogError | None]] = {}
        self._to_event_log = Batcher(self._append_to_event_log)

    async def write(self, step: steps.Log, job: Job) -> Logged:
        ad = job.pair.either.with_values(step.values)
        make = partial(_entries, step.kind, job.pair.id, ad, job.state.logged is None)
        due: list[Entry] | None = None

        async def attempt() -> list[LogError]:
            nonlocal due
            try:
                due = due or await self._parts.evaluations.run(owner_of(ad), make)
                failed = await self._append(step.kind, job, due)
            except CallError as error:
                return [_as_log_error(error)]
            due = [msgspec.structs.replace(entry, once=True) for entry in failed]
            return list(failed.values())

        errors = await retried(attempt, bool, partial(self._gives_up, step.kind, job), _BACK_OFF)
        for each in errors:
            self._missed(step.kind, job, each)
        return Logged(step.kind, has_worked=not errors)

    def _gives_up(self, kind: Kind, job: Job, retry: tenacity.RetryCallState) -> bool:
        errors: list[LogError] = retry.outcome.result() if retry.outcome else []
        worker_failed = any(error.errno == errno.ECHILD for error in errors)
        if kind not in FINAL_EVENTS:
            return not worker_failed or retry.attempt_number >= _FEW_ATTEMPTS
        # DAGMan would wait for ever without this one. Only a log that never worked is hopeless.
        known = job.state.logged
        has_worked = known is None or known.has_worked
        hopeful = worker_failed or has_worked or any(error.may_pass for error in errors)
        if hopeful and retry.attempt_number == _FEW_ATTEMPTS:
            self._parts.reporter.warn(job, "waiting for its log", errors[0].message)
        if hopeful and retry.attempt_number >= _FEW_ATTEMPTS and not self._may_run(job.pair.id):
            self._parts.capacity.exempt(job.pair.id)  # one user's full disk must not fill a route
        return not hopeful or (retry.seconds_since_start or 0) >= job.settings.stuck_after

    def _may_run(self, job: JobId) -> bool:
        return self._parts.pairs.pair(job).copy_may_run

    async def _append(self, kind: Kind, job: Job, entries: list[Entry]) -> dict[Entry, LogError]:
        """Returns the entries that may be tried again, each with its error."""
        appends = {entry: self._to_event_log(entry) for entry in entries if entry.is_event_log}
        failed: dict[Entry, LogError] = {}
        if own := [entry for entry in entries if not entry.is_event_log]:
            try:
                append = await self._appender_of(job.pair.either)
                appends |= {entry: append(entry) for entry in own}
            except (CallError, AccountError) as error:
                failed = dict.fromkeys(own, _as_log_error(error))
        for entry, future in appends.items():
            try:
                async with asyncio.timeout(_WAIT_FOR_EVENT_LOG if entry.is_event_log else None):
                    result = await future
            except TimeoutError:
                result = LogError(errno.ETIMEDOUT, "EVENT_LOG hangs")
            except (CallError, AccountError) as error:
                result = _as_log_error(error)
            if result and entry.is_event_log:
                self._missed(kind, job, result)  # as in HTCondor, this log holds up no job
            elif result:
                failed[entry] = result
        return failed

    async def _appender_of(self, ad: Ad) -> Batcher[Entry, LogError | None]:
        account = await self._owners.account_of(ad)
        if account not in self._to_user_logs:
            self._to_user_logs[account] = Batcher(partial(self._append_to_user_logs, account))
        return self._to_user_logs[account]

    async def _append_to_user_logs(self, account: Account, entries: list[Entry]) -> _Results:
        work = partial(append_all, entries, self._parts.configuration.settings.logs.locking)
        call = self._parts.workers.call
        return await call(Call.APPEND_TO_LOGS, work, _Results, "logs", account, _TIMEOUT)

    async def _append_to_event_log(self, entries: list[Entry]) -> _Results:
        configuration, call = self._parts.configuration, self._parts.workers.call
        if (log := configuration.settings.logs.event_log) is None:  # a reload has turned it off
            return [None] * len(entries)
        account = condor_account(configuration.table.config.get("CONDOR_IDS"))

        async def append(some: list[Entry]) -> _Results:
            work = partial(append_to_event_log, some, log)
            return await call(Call.APPEND_TO_LOGS, work, _Results, "event log", account, _TIMEOUT)

        with contextlib.suppress(CallError):
            return await append(entries)
        return await append([msgspec.structs.replace(entry, once=True) for entry in entries])

    def _missed(self, kind: Kind, job: Job, error: LogError) -> None:
        self._parts.metrics.user_log_errors.inc()
        self._parts.reporter.warn(job, f"{kind.name.lower()} event not written", error.message)


def _as_log_error(error: CallError | AccountError) -> LogError:
    return LogError(errno.ECHILD if isinstance(error, CallError) else None, str(error))


def _entries(kind: Kind, job: JobId, ad: Ad, once: bool, context: Context) -> list[Entry]:
    values = Attributes(ad, context.evaluator)
    return entries_for(kind, job, values, context.now, context.settings.logs, once=once)
