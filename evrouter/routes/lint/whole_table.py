"""Find mistakes in routes and transforms without a job, a schedd or a daemon."""

import difflib
from collections.abc import Iterator

from evrouter.config.findings import Finding, error
from evrouter.config.table import ConfigTable
from evrouter.errors import ConfigError
from evrouter.routes.language.statements import Transform, TransformError
from evrouter.routes.lint.choice import check_hidden, check_source_constraint, check_tests
from evrouter.routes.lint.scope import Scope
from evrouter.routes.lint.settings import check_settings
from evrouter.routes.lint.statements import check_statements
from evrouter.routes.table import (
    POST_ROUTE_NAMES,
    PRE_ROUTE_NAMES,
    ROUTE_NAMES,
    Problem,
    load_routes,
    load_shared_transform,
    load_source_constraint,
)

__all__ = ["Finding", "lint"]

_ROUTE_PREFIX = "JOB_ROUTER_ROUTE_"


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
    constraint = None
    try:
        constraint = load_source_constraint(config)
    except TransformError as failure:
        yield error(None, failure.where, failure.reason)
    shared: list[Transform] = []
    for listing in (PRE_ROUTE_NAMES, POST_ROUTE_NAMES):
        for name in config.get_list(listing):
            try:
                shared.append(load_shared_transform(config, listing, name))
            except TransformError as failure:
                yield error(None, failure.where, f"no job can be routed: {failure.reason}")

    routes, problems = load_routes(config)
    if not routes and not problems:
        yield error(None, ROUTE_NAMES, f"there are no routes: {ROUTE_NAMES} is not set")
    for problem in problems:
        yield error(problem.route, problem.where, problem.message + _likely_route(config, problem))

    yield from check_source_constraint(config, constraint)
    yield from check_hidden(config, routes)
    for route in routes:
        scope = Scope(config, route.transform, route, shared, routes, constraint)
        yield from check_tests(scope)
        yield from check_settings(scope)
        yield from check_statements(scope)
    for transform in shared:
        others = [*shared, *(route.transform for route in routes)]
        scope = Scope(config, transform, None, others, routes, constraint)
        yield from check_tests(scope)
        yield from check_settings(scope)
        yield from check_statements(scope)


def _likely_route(config: ConfigTable, problem: Problem) -> str:
    if problem.malformed:
        return ""
    listed = {"names", *(name.lower() for name in config.get_list(ROUTE_NAMES))}
    defined = [
        n[len(_ROUTE_PREFIX) :] for n in config.names() if n.upper().startswith(_ROUTE_PREFIX)
    ]
    unused = [name for name in defined if name.lower() not in listed]
    likely = difflib.get_close_matches(problem.route, unused, 1, 0.7)
    return f"; did you mean {likely[0]}?" if likely else ""
