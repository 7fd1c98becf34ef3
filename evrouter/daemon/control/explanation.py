"""The answer to `evrouter explain JOB`."""

import asyncio
import contextlib
from dataclasses import replace
from typing import Any

from evrouter.ads.ad import Ad
from evrouter.ads.encoding import decode, one_line
from evrouter.ads.job import JobId
from evrouter.ads.secrets import is_secret
from evrouter.concurrency.pacing import paced
from evrouter.config.hooks import HookType
from evrouter.control.protocol import CommandError, ExitCode, Report
from evrouter.daemon.control.callers import Caller
from evrouter.daemon.control.timelines import Timelines, describe
from evrouter.daemon.control.verdicts import Verdicts
from evrouter.daemon.router import Router
from evrouter.errors import EvrouterError
from evrouter.pairs.copy_ad import before_claim
from evrouter.pairs.pair import Pair, owner_of
from evrouter.pairs.situation import hooks_of
from evrouter.routes.explain import explain_changes, explain_routes
from evrouter.routes.route import Route
from evrouter.routes.table import RouteTable
from evrouter.telemetry.history import HistoryError
from evrouter.view.store import JobStore

# What is known by then is better than no answer, when the schedd or the disk is slow.
_PATIENCE = 0.4
_PATIENCE_FOR_UNKNOWN_JOB = 5
_RECENT_EVENTS = 8
_LONGEST_LIST = 1000


class Explanations:
    def __init__(self, router: Router, verdicts: Verdicts, timelines: Timelines) -> None:
        self._router, self._verdicts, self._timelines = router, verdicts, timelines

    async def explain(self, job: JobId, caller: Caller, *, is_copy: bool) -> Report:
        pair = await self._find(job, caller, is_copy)
        verdict = self._verdicts.of(pair)
        report: Report = {
            "job": str(pair.job),
            "copy": str(pair.copy_id) if pair.copy_id else None,
            "owner": _owner(pair),
            "route": verdict.route,
            "reason": verdict.reason,
            "summary": f"Job {pair.job} {verdict.text}",
            "notes": self._verdicts.notes(pair),
            "source_constraint": None,
            "routes": [],
            "problems": [],
            "changes": None,
            "history": [],
        }
        if pair.original:
            await self._add_routes(report, pair, _without_secrets(before_claim(pair.original)))
        with contextlib.suppress(HistoryError, TimeoutError):
            entries = await asyncio.wait_for(self._timelines.of_job(pair.job, caller), _PATIENCE)
            entries.sort(key=lambda entry: entry.last_time)
            report["history"] = [describe(entry) for entry in entries[-_RECENT_EVENTS:]]
        return {key: _printable(value) async for key, value in paced(report.items())}

    async def _add_routes(self, report: Report, pair: Pair, ad: Ad) -> None:
        configuration = self._router.configuration
        table = configuration.table
        shared = explain_routes(replace(table, routes=()), pair.job, ad)
        report |= {key: shared[key] for key in ("source_constraint", "problems")}
        has_place = pair.job in self._router.places.held
        async for route in paced(table.routes):
            alone = replace(table, routes=(route,), source_constraint=None, problems=())
            [test] = explain_routes(alone, pair.job, ad)["routes"]
            test["blocked"] = None if has_place else self._verdicts.why_closed(route)
            report["routes"].append(test)
        if chosen := table.route(report["route"] or ""):
            _add_changes(report, table, chosen, pair.job, ad)
            if hook := hooks_of(ad, configuration.settings).hooks.get(HookType.TRANSLATE):
                report["notes"].append(f"The changes shown leave out those of {hook.setting}")

    async def _find(self, job: JobId, caller: Caller, is_copy: bool) -> Pair:
        """Another user's job takes the same way as one that does not exist."""
        source = self._router.queues.source
        is_known = self._known(job, caller, is_copy) is not None
        pair = None
        try:
            async with asyncio.timeout(_PATIENCE if is_known else _PATIENCE_FOR_UNKNOWN_JOB):
                await source.catch_up(job)
                pair = self._known(job, caller, is_copy)
                if pair is None and not is_copy and not source.follows_log:
                    pair = await self._ask_schedd(job)
        except (TimeoutError, EvrouterError):
            pair = self._known(job, caller, is_copy)
            if pair is None and not source.follows_log:
                raise CommandError(ExitCode.UNAVAILABLE, "the schedd does not answer") from None
        if pair is None or not caller.may_see(_owner(pair)):
            message = f"there is no job {job} in the queue; try `evrouter history {job}`"
            raise CommandError(ExitCode.NOT_FOUND, message)
        return pair

    def _known(self, job: JobId, caller: Caller, is_copy: bool) -> Pair | None:
        copies, queues = self._router.copies, self._router.queues
        original = copies.original_of.get(job)
        if is_copy or (original and queues.source is queues.destination):
            originals = [original]
        else:
            originals = [job, original]
        for pair in (copies.pair(each) for each in originals if each):
            if (pair.original or pair.copy) and caller.may_see(_owner(pair)):
                return pair
        return None

    async def _ask_schedd(self, job: JobId) -> Pair | None:
        """Without the queue log, the router has only idle jobs and its own in view."""
        constraint = f"ClusterId == {job.cluster} && ProcId == {job.proc}"
        store = JobStore()
        for found, packed in await self._router.queues.source.link.query(constraint):
            store.replace(found, decode(packed))
        if job not in store:
            return None
        return Pair(job, store.get(job))


def _add_changes(report: Report, table: RouteTable, route: Route, job: JobId, ad: Ad) -> None:
    found = explain_changes(table, route, job, ad, _LONGEST_LIST + 1)
    if len(found["changes"]) > _LONGEST_LIST:
        report["notes"].append(f"Only the first {_LONGEST_LIST} changes are shown")
    shown = [change for change in found["changes"] if not is_secret(change["attribute"])]
    report["changes"] = found | {"changes": shown}


def _owner(pair: Pair) -> str:
    return owner_of(pair.original or pair.copy or Ad())


def _without_secrets(ad: Ad) -> Ad:
    return Ad({key: entry for key, entry in ad.entries.items() if not is_secret(key)})


def _printable(value: Any) -> Any:
    match value:
        case str():
            return one_line(value, 2000)
        case list():
            return [_printable(item) for item in value[:_LONGEST_LIST]]
        case dict():
            items = list(value.items())[:_LONGEST_LIST]
            return {one_line(key): _printable(item) for key, item in items}
    return value
