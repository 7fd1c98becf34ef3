"""Make the ad that a route gives a job: the routed copy, or the job after an edit in place."""

import re
from collections.abc import Iterator
from typing import Any

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, quote
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.job import JobId
from evrouter.classad.parsing import is_same
from evrouter.classad.value import TOO_COSTLY, WHY_TOO_COSTLY
from evrouter.routes.language.interpreter import Change, Interpreter
from evrouter.routes.language.statements import Statement, Transform, TransformError
from evrouter.routes.route import GRID_UNIVERSE, Route
from evrouter.routes.table import RouteTable

ROUTER = "the router"
"""The `where` of a change that no line of the configuration makes."""

NOT_COPIED = (
    "AutoClusterAttrs",
    "AutoClusterId",
    "BufferBlockSize",
    "BufferSize",
    "ClusterId",
    "CondorPlatform",
    "CondorVersion",
    "CoreSize",
    "DAGManNodesLog",
    "DAGManNodesMask",
    "GlobalJobId",
    "LastRemoteWallClockTime",
    "Managed",
    "ManagedManager",
    "OsUser",
    "ProcId",
    "QDate",
    "RemoteWallClockTime",
    "ServerTime",
    "StageInFinish",
    "StageInStart",
    "SUBMIT_Iwd",
    "TimerRemove",
    "TotalSubmitProcs",
    "User",
    "UserLog",
    "UserLogUseXML",
)
FRESH = {
    "CommittedSlotTime": "0",
    "CommittedSuspensionTime": "0",
    "CommittedTime": "0",
    "CompletionDate": "0",
    "CumulativeSlotTime": "0",
    "CumulativeSuspensionTime": "0",
    "ExitBySignal": "false",
    "ExitStatus": "0",
    "JobStatus": "1",
    "LastSuspensionTime": "0",
    "NumCkpts": "0",
    "NumRestarts": "0",
    "NumSystemHolds": "0",
    "RemoteSysCpu": "0.0",
    "RemoteUserCpu": "0.0",
    "TotalSuspensions": "0",
}
_RESETS = (*((name, None) for name in NOT_COPIED), *FRESH.items())
_NOT_COPIED_KEYS = tuple(name.lower() for name in NOT_COPIED)
_FRESH_ENTRIES = Ad.of(FRESH).entries

_RESET = Statement("a copy starts as a new job", ROUTER)
_UNIVERSE = Statement("the route's universe", ROUTER)
_REMAP = Statement("a grid job's output remaps are applied at once", ROUTER)
_MARK = Statement("a copy names its original and its route", ROUTER)
_ONCE = Statement("no route with EditOnce edits the job again", ROUTER)
_REMAPS = Expression("TransferOutputRemaps")
_STREAMS = (Expression("Out"), Expression("Err"))


class _NotingEntries(dict[str, tuple[str, str]]):
    """An ad's entries, which note each name that is looked up, set or deleted."""

    __slots__ = ("names",)
    names: set[str]

    def get(self, key: str, default: Any = None, /) -> Any:
        self.names.add(key)
        return dict.get(self, key, default)

    def pop(self, key: str, default: Any = None, /) -> Any:
        self.names.add(key)
        return dict.pop(self, key, default)

    def __contains__(self, key: Any) -> bool:
        return self.get(key) is not None

    def __iter__(self) -> Iterator[str]:
        self.names.add(attr.EVERYTHING)
        return dict.__iter__(self)


def routed_ad(
    table: RouteTable,
    route: Route,
    job: JobId,
    ad: Ad,
    evaluator: Evaluator,
    *,
    in_place: bool = False,
    sandboxed: bool = False,
    trace: list[Change] | None = None,
    touched: set[str] | None = None,
) -> Ad:
    """Return a new ad, and append each change to `trace`. Raises TransformError.

    For a copy, `touched` gets the lower-case names that the transforms read, set or delete.
    """
    routed = ad.copy()
    interpreter = Interpreter(table.config, routed, evaluator, trace)
    if not in_place:
        if trace is None:
            for key in _NOT_COPIED_KEYS:
                routed.entries.pop(key, None)
            routed.entries.update(_FRESH_ENTRIES)
        else:
            for name, text in _RESETS:
                if routed.get(name) != text:
                    interpreter.put(_RESET, name, text)
        if touched is not None:
            routed.entries = noting = _NotingEntries(routed.entries)
            noting.names = touched
        _set_universe(interpreter, route, routed, sandboxed)

    for transform in (*table.pre_route, route.transform, *table.post_route):
        if transform is route.transform or _applies(transform, routed, evaluator):
            interpreter.run(transform.body)
    if touched is not None:
        routed.entries = dict(routed.entries.items())
    interpreter.finish()

    if not in_place:
        interpreter.put(_MARK, "RoutedFromJobId", f'"{job}"')
        interpreter.put(_MARK, "RoutedBy", quote(table.router_name))
        interpreter.put(_MARK, "RouteName", quote(route.name))
        interpreter.put(_MARK, "RoutedToJobId", None)
    elif route.edit_once:
        interpreter.put(_ONCE, attr.EDITED_BY, quote(route.name))
    return routed


def net_changes(trace: list[Change]) -> list[Change]:
    """One for each attribute that the site's lines leave changed, with the last of those lines."""
    net: dict[str, Change] = {}
    for change in trace:
        if change.where != ROUTER or change.attribute in ("JobUniverse", "GridResource"):
            first = net.get(key := change.attribute.lower())
            net[key] = change._replace(before=first.before) if first else change
    return [
        each
        for each in net.values()
        if not is_same(each.before, each.after) or (each.before is None and each.after)
        if not attr.is_secret(each.attribute)
    ]


def _applies(transform: Transform, ad: Ad, evaluator: Evaluator) -> bool:
    verdict = evaluator.value(transform.requirements, ad) if transform.requirements else None
    if verdict is TOO_COSTLY:
        raise TransformError(transform.where, f"REQUIREMENTS: {WHY_TOO_COSTLY}")
    return verdict is None or verdict.is_true


def _set_universe(interpreter: Interpreter, route: Route, ad: Ad, sandboxed: bool) -> None:
    universe = ad.get("JobUniverse")
    if universe is None:
        raise TransformError(ROUTER, "the job has no JobUniverse")
    interpreter.put(_UNIVERSE, "Remote_JobUniverse", universe)
    interpreter.put(_UNIVERSE, "JobUniverse", str(route.universe))
    if route.universe != GRID_UNIVERSE:
        return
    interpreter.put(_UNIVERSE, "CurrentHosts", None)
    interpreter.put(_UNIVERSE, "GridResource", quote(route.grid_resource or ""))
    rules = interpreter.macros.evaluator.scalar(_REMAPS, ad)
    if sandboxed or not rules or not isinstance(rules, str):
        return
    interpreter.put(_REMAP, _REMAPS.text, None)
    for stream in _STREAMS:
        path = interpreter.macros.evaluator.scalar(stream, ad)
        if (
            isinstance(path, str)
            and (target := remapped(rules, path)) != path
            and "\n" not in target
        ):
            interpreter.put(_REMAP, stream.text, quote(target))


MAX_REMAPS = 128
_SEMICOLON = re.compile(r"(?<!\\);")
_EQUALS = re.compile(r"(?<!\\)=")


def remapped(rules: str, path: str) -> str:
    """Apply `TransferOutputRemaps`. Rules chain and apply to folders; a cycle changes nothing."""
    targets = _parse_remaps(rules)
    current, below = path, ""
    result = path
    for _ in range(MAX_REMAPS):
        if current in targets:
            current = targets[current]
            result = current + below
        elif "/" in current:
            current, _, leaf = current.rpartition("/")
            below = f"/{leaf}{below}"
        else:
            return result
    return path


def _parse_remaps(rules: str) -> dict[str, str]:
    targets: dict[str, str] = {}
    for rule in _SEMICOLON.split(rules.replace("\t", "")):
        name, *target = _EQUALS.split(rule, maxsplit=1)
        if target:
            targets.setdefault(
                name.replace("\\=", "=").strip(), target[0].replace("\\;", ";").strip()
            )
    return targets
