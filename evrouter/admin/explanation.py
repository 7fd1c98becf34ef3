"""The answer to `evrouter explain JOB`."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from evrouter.admin.copy_report import about_copy, awaits_a_slot
from evrouter.admin.protocol import CommandError, ExitCode, Report
from evrouter.admin.server import Caller
from evrouter.admin.timelines import Timelines, describe, describe_changes
from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, one_line
from evrouter.classad.job import JobId, Status, owner_of, status_of
from evrouter.concurrency import paced
from evrouter.config.hooks import HookSet, HookType
from evrouter.engine.evaluations import Evaluations
from evrouter.engine.reconciler import JobSnapshot
from evrouter.engine.snapshots import RouterSnapshot, Snapshots
from evrouter.errors import EvrouterError
from evrouter.lifecycle import steps
from evrouter.lifecycle.pair import Job, Pair, PairStatus, is_being_made, pair_status
from evrouter.lifecycle.states import UNROUTED, Edited, Ended, State
from evrouter.lifecycle.undo import PastEdit
from evrouter.routes.configuration import Context
from evrouter.routes.explain import explain_plan
from evrouter.routes.final_ad import before_claim
from evrouter.routes.limits import Limits, Reason
from evrouter.routes.plan import plan
from evrouter.state.edit_journal import EditJournal
from evrouter.state.history import HistoryError

# What is known by then is better than no answer, when the schedd or the disk is slow.
_PATIENCE = 0.4
_PATIENCE_FOR_UNKNOWN_JOB = 5
_RECENT_EVENTS = 8
_LONGEST_LIST = 1000
_DOING: dict[type, str] = {
    steps.Translate: "the translate hook",
    steps.Submit: "submitting the copy",
    steps.EditInPlace: "editing the job",
    steps.Finalize: "finalizing",
    steps.Cleanup: "the cleanup hook",
    steps.Log: "writing to the job's log",
    steps.AwaitExit: "waiting for a removed job to stop",
}


class Explanations:
    def __init__(
        self,
        snapshots: Snapshots,
        evaluations: Evaluations,
        timelines: Timelines,
        edits: EditJournal,
    ) -> None:
        self._edits = edits
        self._snapshots, self._evaluations, self._timelines = snapshots, evaluations, timelines

    async def explain(self, job_id: JobId, caller: Caller, *, is_copy: bool) -> Report:
        job, router = await self._find(job_id, caller, is_copy), self._snapshots.of_router()
        task = partial(report_on, job.pair, job.state, router.limits)
        # Not as the job's owner, whose other jobs may be waiting for a worker in their hundreds.
        report = await self._evaluations.run("the explain command", task)
        report["notes"] += map(one_line, _notes(job, router))
        if (copy := job.pair.copy) and report["reason"] == "routed" and awaits_a_slot(copy):
            # The command asks the pool about it, with the caller's own rights and time.
            report["copy_ad"] = [entry for entry in copy.items() if not attr.is_secret(entry[0])]
            owners = [each.owner async for _, each, _ in paced(self._snapshots.waiting())]
            report["waiting_originals"] = owners.count(owner_of(copy)) * self._snapshots.one_schedd
        with contextlib.suppress(EvrouterError, TimeoutError):
            edits = await asyncio.wait_for(self._edits.read([job.pair.id]), _PATIENCE)
            _tell_of_edits(report, edits.get(job.pair.id, []))
        with contextlib.suppress(HistoryError, TimeoutError):
            entries = await asyncio.wait_for(self._timelines.of_job(job.pair.id, caller), _PATIENCE)
            entries.sort(key=lambda entry: entry.last_time)
            report["history"] = [describe(entry) for entry in entries[-_RECENT_EVENTS:]]
        return report

    async def _find(self, job_id: JobId, caller: Caller, is_copy: bool) -> JobSnapshot:
        """Another user's job takes the same way as one that does not exist."""
        is_known, ad = self._known(job_id, caller, is_copy) is not None, None
        try:
            async with asyncio.timeout(_PATIENCE if is_known else _PATIENCE_FOR_UNKNOWN_JOB):
                ad = await self._snapshots.read_job(job_id)
        except (TimeoutError, EvrouterError):
            if not is_known:
                raise CommandError(ExitCode.UNAVAILABLE, "the schedd does not answer") from None
        if job := self._known(job_id, caller, is_copy):
            return job
        if ad and not is_copy and caller.may_see(owner_of(ad)):
            return JobSnapshot(Pair(job_id, ad), UNROUTED, None, None)
        message = f"there is no job {job_id} in the queue; try `evrouter history {job_id}`"
        raise CommandError(ExitCode.NOT_FOUND, message)

    def _known(self, job_id: JobId, caller: Caller, is_copy: bool) -> JobSnapshot | None:
        original = self._snapshots.original_of(job_id)
        is_copy = is_copy or (original is not None and self._snapshots.one_schedd)
        for each in filter(None, [original] if is_copy else [job_id, original]):
            job = self._snapshots.of_job(each)
            if job.pair.either and caller.may_see(owner_of(job.pair.either)):
                return job
        return None


def report_on(pair: Pair, state: State, limits: Limits, context: Context) -> Report:
    context.evaluator.admit(pair.original, pair.copy)
    report: Report = {"job": str(pair.id), "copy": pair.copy_id and str(pair.copy_id)}
    report |= {"owner": owner_of(pair.either), "notes": [], "history": [], "changes": None}
    report |= {"source_constraint": None, "routes": [], "problems": [], "route": None, "edits": []}
    is_pair = state != UNROUTED or pair.copy is not None
    route = state.route or (pair.copy and pair.copy.string(attr.ROUTE_NAME)) or ""
    if pair.original:
        ad = before_claim(pair.original) if is_pair else pair.original
        ad = Ad({key: entry for key, entry in ad.entries.items() if not attr.is_secret(key)})
        planned = plan(pair.id, ad, limits, context, route if is_pair else None)
        report |= explain_plan(pair.id, ad, planned, Limits() if is_pair else limits, context)
        report["route"] = planned.route and planned.route.name
        _trim_changes(report, context.settings.hooks.of_job(ad, context.evaluator))
    if is_pair:
        reason, text = _verdict_on_pair(pair, state, route)
        if pair.copy and reason == "routed":
            report |= about_copy(Job(pair, state, context), pair.copy)
            report["notes"] += report.pop("copy_notes")
            text += f" on {report['runs_on']}" if report["runs_on"] else ""
        report |= {"route": route or None, "reason": reason, "summary": f"Job {pair.id} {text}"}
    return {key: _bounded(value) for key, value in report.items()}


def _tell_of_edits(report: Report, edits: list[PastEdit]) -> None:
    if not edits:
        return
    report["edits"] = _bounded(
        [
            {"route": edit.route, "time": edit.time, "changes": describe_changes(edit.changes)}
            for edit in edits[-_RECENT_EVENTS:]
        ]
    )
    # An edit often makes its own route's test fail, which is then no reason to speak of.
    if report["reason"] in (Reason.NO_ROUTE, Reason.SOURCE_CONSTRAINT):
        route = edits[-1].route
        summary = (
            f"Job {report['job']} was edited in place by route {route}, and needs no more routing"
        )
        report |= {"reason": "edited", "route": route, "summary": summary}


def _trim_changes(report: Report, hooks: HookSet) -> None:
    if found := report["changes"]:
        if len(found["changes"]) > _LONGEST_LIST:
            report["notes"].append(f"Only the first {_LONGEST_LIST} changes are shown")
        found["changes"] = [c for c in found["changes"] if not attr.is_secret(c["attribute"])]
        if hook := hooks.hooks.get(HookType.TRANSLATE):
            report["notes"].append(f"The changes shown leave out those of {hook.setting}")


def _verdict_on_pair(pair: Pair, state: State, route: str) -> tuple[str, str]:
    if isinstance(state, Edited):
        changed = state.ending.reason or "nothing had to change"
        return "edited", f"was handled in place by route {route}: {changed}"
    if isinstance(state, Ended):
        outcome, reason, _ = state.ending
        return "leaving", _because(f"is leaving route {route} ({outcome.value})", reason)
    if pair.copy is None or is_being_made(pair.copy):
        return "routing", f"is on its way to route {route}"
    status = pair_status(pair, state)
    text = f"is routed by {route}, and its copy {pair.copy_id} is {status.value}"
    hold_reason = pair.copy.string("HoldReason") if status is PairStatus.HELD else None
    if pair.original and status_of(pair.original) == Status.HELD and not pair.hold_is_mirrored:
        text, hold_reason = f"{text}. The job is held", pair.original.string("HoldReason")
    return "routed", _because(text, hold_reason)


def _notes(job: JobSnapshot, router: RouterSnapshot) -> Iterator[str]:
    """What else bears on the job just now."""
    original, retry = job.pair.original, job.retry
    if job.under_way:
        yield f"Under way: {_doing(job.under_way)}"
    if retry and (retry.error or retry.tries > 1):
        seconds = round(time.monotonic() - retry.since)
        yield f"Retried for {seconds} s: {_doing(retry.step)}: {retry.error or 'it has no effect'}"
    if original and (failure := original.string(attr.REASON)):
        yield f"Failure {original.integer(attr.FAILURES) or 1}: {failure}"
    for schedd in router.schedds:
        if schedd.problem:
            yield f"{schedd.name} cannot be reached: {schedd.problem}"


def _because(text: str, reason: str | None) -> str:
    return f"{text}: {reason}" if reason else text


def _doing(step: steps.Action) -> str:
    if isinstance(step, steps.Write):
        return f"writing to the schedd ({step.purpose.name.lower().replace('_', ' ')})"
    return _DOING[type(step)]


def _bounded(value: Any) -> Any:
    match value:
        case str():
            return one_line(value, 2000)
        case list():
            return [_bounded(item) for item in value[:_LONGEST_LIST]]
        case dict():
            items = list(value.items())[:_LONGEST_LIST]
            return {one_line(key): _bounded(item) for key, item in items}
    return value
