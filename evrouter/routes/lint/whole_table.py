"""Find mistakes in routes and transforms without a job, a schedd or a daemon."""

import difflib
from collections.abc import Iterator

from evrouter.config.findings import Finding, advice, error
from evrouter.config.policy import read_policy
from evrouter.config.routes_command import SETTING as ROUTES_COMMAND
from evrouter.config.table import ROUTE_NAMES, ROUTE_PREFIX, ConfigTable
from evrouter.config.values import SettingReader
from evrouter.errors import ConfigError
from evrouter.routes.language.statements import Transform, TransformError
from evrouter.routes.lint.calls import check_calls
from evrouter.routes.lint.choice import check_hidden, check_source_constraint, check_tests
from evrouter.routes.lint.near_misses import check_names
from evrouter.routes.lint.scope import Scope
from evrouter.routes.lint.settings import check_settings
from evrouter.routes.lint.starvation import check_starvation
from evrouter.routes.lint.statements import check_statements
from evrouter.routes.lint.stray_text import check_stray_text
from evrouter.routes.lint.uses import use_in_setting, uses_in, uses_in_policy
from evrouter.routes.lint.variables import check_shared_variables, check_variables
from evrouter.routes.table import (
    POST_ROUTE_NAMES,
    PRE_ROUTE_NAMES,
    SOURCE_CONSTRAINT,
    Problem,
    load_routes,
    load_shared_transform,
    load_source_constraint,
)

__all__ = ["Finding", "lint"]


def lint(config: ConfigTable) -> list[Finding]:
    """Every finding, errors first. A broken configuration is a finding, never an exception."""
    findings: list[Finding] = []
    try:
        for finding in _findings(config):
            findings.append(finding)
    except ConfigError as failure:
        findings.append(Finding("error", None, "the configuration", str(failure)))
    return sorted(dict.fromkeys(findings), key=lambda finding: finding.severity != "error")


def _findings(config: ConfigTable) -> Iterator[Finding]:
    yield from check_stray_text(config, _definitions(config))
    constraint = None
    try:
        constraint = load_source_constraint(config)
    except TransformError as failure:
        yield error(None, failure.where, failure.reason)
    pre_route: list[Transform] = []
    post_route: list[Transform] = []
    for listing, loaded in ((PRE_ROUTE_NAMES, pre_route), (POST_ROUTE_NAMES, post_route)):
        for name in config.get_list(listing):
            try:
                loaded.append(load_shared_transform(config, listing, name))
            except TransformError as failure:
                yield error(None, failure.where, f"no job can be routed: {failure.reason}")

    routes, problems = load_routes(config)
    if not routes and not problems:
        yield error(None, ROUTE_NAMES, f"there are no routes: {ROUTE_NAMES} is not set")
    for problem in problems:
        may_be_generated = not problem.malformed and config.get(ROUTES_COMMAND)
        kind = advice if may_be_generated else error
        yield kind(problem.route, problem.where, problem.message + _likely_route(config, problem))

    yield from check_source_constraint(config, constraint)
    yield from check_hidden(config, routes)
    yield from check_starvation(config, routes, [*pre_route, *post_route])
    policy = read_policy(SettingReader(config))
    yield from policy.ignored

    shared = [*pre_route, *post_route]
    everything = [*shared, *(route.transform for route in routes)]
    scopes = [Scope(config, r.transform, r, shared, routes, constraint) for r in routes]
    scopes += [Scope(config, each, None, everything, routes, constraint) for each in shared]
    uses = [use_in_setting(config, SOURCE_CONSTRAINT, constraint)] if constraint else []
    for scope in scopes:
        found = [*check_tests(scope), *check_settings(scope), *check_statements(scope)]
        yield from found
        # A line that cannot work for want of a variable has its error already.
        broken = {finding.where for finding in found if finding.severity == "error"}
        yield from (each for each in check_variables(scope) if each.where not in broken)
        if not scope.route:
            yield from check_shared_variables(scope, pre_route, post_route)
        uses += uses_in(scope)
    uses += uses_in_policy(config, policy)
    for use in uses:
        yield from check_calls(config, use)
    yield from check_names(config, uses)


def _definitions(config: ConfigTable) -> list[str]:
    """The settings that hold the listed routes and transforms."""
    shared = [*config.get_list(PRE_ROUTE_NAMES), *config.get_list(POST_ROUTE_NAMES)]
    routes = [ROUTE_PREFIX + name for name in config.get_list(ROUTE_NAMES)]
    return routes + [f"JOB_ROUTER_TRANSFORM_{name}" for name in shared]


def _likely_route(config: ConfigTable, problem: Problem) -> str:
    if problem.malformed:
        return ""
    listed = {"names", *(name.lower() for name in config.get_list(ROUTE_NAMES))}
    defined = [n[len(ROUTE_PREFIX) :] for n in config.names() if n.upper().startswith(ROUTE_PREFIX)]
    unused = [name for name in defined if name.lower() not in listed]
    likely = difflib.get_close_matches(problem.route, unused, 1, 0.7)
    return f"; did you mean {likely[0]}?" if likely else ""
