"""Originals that wait for a full route can keep its copies from ever starting.

In a negotiation cycle a schedd offers only a user's first few idle jobs, and counts those that
match no machine. Waiting originals are older than the copies, so they are the first few.
"""

from collections.abc import Iterator, Sequence

from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import ExpressionError
from evrouter.classad.structure import clauses
from evrouter.config.findings import Finding, advice, note
from evrouter.config.macros import without_macros
from evrouter.config.schedds import read_schedds
from evrouter.config.table import ConfigTable
from evrouter.config.values import SettingReader
from evrouter.errors import ConfigError
from evrouter.routes.language.parser import UNIVERSES, parse_transform
from evrouter.routes.language.statements import Command, Transform, TransformError, flatten
from evrouter.routes.route import Route

_SWITCH = "SCHEDD_ENABLE_PER_USER_MATCH_LIMITS"
_NOT_NEGOTIATED = {UNIVERSES[name] for name in ("grid", "local", "scheduler")}
_OF_A_COPY = {"routedby", "routename", "routedfromjobid"}


def check_starvation(
    config: ConfigTable, routes: Sequence[Route], shared: Sequence[Transform]
) -> Iterator[Finding]:
    values = SettingReader(config)
    try:
        source, destination = read_schedds(values)
        offered = jobs_offered(values)
        most_queued = values.integer(_for_schedd(config, "MAX_JOBS_PER_OWNER"), 100_000)
        of_the_router = values.integer("JOB_ROUTER_MAX_JOBS", -1, minimum=-(2**31))
    except ConfigError:
        return  # the schedd's own settings are not ours to judge
    if source is not destination or not offered:
        return
    blocking = list(_blocking_transforms(config))
    for route in routes:
        limits = {
            "MaxIdleJobs": route.max_idle_jobs,
            "MaxJobs": route.max_jobs,
            "JOB_ROUTER_MAX_JOBS": of_the_router,
        }
        limit = min(((n, name) for name, n in limits.items() if 0 < n < most_queued), default=None)
        lines = [line for each in (route.transform, *shared) for line in flatten(each.body)]
        sets = {line.name.lower(): line.argument for line in lines if isinstance(line, Command)}
        # A copy with a higher JobPrio is offered before the originals.
        if not limit or route.only_edits or route.universe in _NOT_NEGOTIATED or "jobprio" in sets:
            continue
        cause = (
            f"those that wait once {limit[1]} = {limit[0]} is reached can keep the copies from "
            f"starting, as the schedd offers only a user's oldest {offered} jobs in a cycle; "
            f"set {_SWITCH} = false for the schedd"
        )
        if name := next((each.name for each in blocking if _overlap(each, route)), None):
            message = f"JOB_TRANSFORM_{name} lets no original match a machine, and {cause}"
            yield advice(route.name, route.transform.where, message)
        elif sets.get("requirements", "").lower() == "true":
            yield note(f"route {route.name}: if its originals can match no machine, {cause}")


def _for_schedd(config: ConfigTable, name: str) -> str:
    return f"SCHEDD.{name}" if config.raw(f"SCHEDD.{name}") else name


def jobs_offered(values: SettingReader) -> int:
    """Zero if there is no limit. A release that has the limit has a default for it."""
    config = values.config
    if not values.flag(_for_schedd(config, _SWITCH), True):
        return 0
    return values.integer(_for_schedd(config, "MAX_CONCURRENT_UPLOADS_PER_USER"), 0)


def _blocking_transforms(config: ConfigTable) -> Iterator[Transform]:
    """The schedd's transforms that give a job Requirements which only its copy can meet."""
    for name in config.get_list(_for_schedd(config, "JOB_TRANSFORM_NAMES")):
        setting = _for_schedd(config, f"JOB_TRANSFORM_{name}")
        try:
            transform = parse_transform(name, setting, config.lines(setting))
            tests = [
                Expression(clause, long_form=False)
                for line in transform.body
                if isinstance(line, Command)
                and (line.keyword, line.name.lower()) == ("SET", "requirements")
                for clause in clauses(Expression(without_macros(line.argument, "x")).native)
            ]
        except (TransformError, ExpressionError):
            continue
        if any(
            isinstance(line, Command) and line.name.lower() == "prejobprio1"
            for line in transform.body
        ):
            continue  # it has the schedd offer the originals last
        about_routing = (test for test in tests if _OF_A_COPY.issuperset(test.mentions.names))
        if not all(Evaluator().holds(test, Ad()) for test in about_routing):
            yield transform


def _overlap(transform: Transform, route: Route) -> bool:
    """Whether the two seem to be for the same jobs: they test a common attribute, or none."""
    names = [
        set(test.mentions.names if test else ()) - _OF_A_COPY
        for test in (transform.requirements, route.requirements)
    ]
    return not all(names) or bool(names[0] & names[1])
