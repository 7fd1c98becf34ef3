"""Build the routing table from the configuration."""

import functools
import itertools
from dataclasses import dataclass, field, replace

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import ExpressionError
from evrouter.classad.reach import reach_of
from evrouter.classad.syntax import Mentions, mentions
from evrouter.config.macros import Expander
from evrouter.config.table import ROUTE_NAMES, ROUTE_PREFIX, ConfigTable
from evrouter.errors import ConfigError
from evrouter.routes.language import conditions
from evrouter.routes.language.parser import OLD_SYNTAX, parse_transform
from evrouter.routes.language.statements import (
    Conditional,
    Invalid,
    Statement,
    Transform,
    TransformError,
)
from evrouter.routes.route import Route, build_route

PRE_ROUTE_NAMES = "JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES"
POST_ROUTE_NAMES = "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES"
SOURCE_CONSTRAINT = "JOB_ROUTER_SOURCE_JOB_CONSTRAINT"
OLD_ROUTE_LISTS = ("JOB_ROUTER_ENTRIES", "JOB_ROUTER_ENTRIES_FILE", "JOB_ROUTER_ENTRIES_CMD")


@dataclass(frozen=True, slots=True)
class Problem:
    """Why a route is not in the table."""

    route: str
    where: str
    message: str
    malformed: bool = True
    """False if the route is not defined in a way that the router reads at all."""

    def __str__(self) -> str:
        subject = self.route if self.route in OLD_ROUTE_LISTS else f"route {self.route}"
        return f"{subject} is ignored: {self.where}: {self.message}"


@dataclass(frozen=True)
class RouteTable:
    config: ConfigTable = field(repr=False)
    router_name: str
    source_constraint: Expression | None
    routes: tuple[Route, ...]
    problems: tuple[Problem, ...]
    pre_route: tuple[Transform, ...]
    post_route: tuple[Transform, ...]
    # Each reload gives a new one.
    serial: int = field(default_factory=itertools.count(1).__next__, compare=False)

    def route(self, name: str) -> Route | None:
        return self._by_name.get(name.lower())

    def with_only(self, route: str) -> "RouteTable":
        return self._each_alone[route]

    def names_read_to_choose(self, route: Route, ad: Ad) -> list[str]:
        """What has a say in whether a job gets this route, and not an earlier one."""
        reach = reach_of(self._mentions_to_choose[route.name], ad)
        return [attr.EVERYTHING] if reach.whole_ad else reach.names

    @functools.cached_property
    def _mentions_to_choose(self) -> dict[str, Mentions]:
        def joined(so_far: Mentions, *tests: Expression | None) -> Mentions:
            parts = [so_far, *(test.mentions for test in tests if test)]
            names = tuple(dict.fromkeys(name for part in parts for name in part.names))
            return so_far._replace(names=names, whole_ad=any(part.whole_ad for part in parts))

        found, so_far = {}, joined(mentions(""), self.source_constraint)
        for r in self.routes:
            so_far = joined(so_far, r.requirements)
            own = (r.should_be_sandboxed, r.use_shared_proxy, r.shared_proxy, r.send_idtokens)
            found[r.name] = joined(so_far, r.edit_in_place, *own)
        return found

    @functools.cached_property
    def _each_alone(self) -> dict[str, "RouteTable"]:
        return {route.name: replace(self, routes=(route,)) for route in self.routes}

    @functools.cached_property
    def _by_name(self) -> dict[str, Route]:
        return {route.name.lower(): route for route in self.routes}


def build_table(config: ConfigTable) -> RouteTable:
    """Skip routes that are broken. Raise ConfigError if no job could be routed safely."""
    try:
        constraint = load_source_constraint(config)
        pre_route, post_route = (
            tuple(load_shared_transform(config, listing, name) for name in config.get_list(listing))
            for listing in (PRE_ROUTE_NAMES, POST_ROUTE_NAMES)
        )
    except TransformError as error:
        raise ConfigError(f"no job can be routed: {error}") from None
    routes, problems = load_routes(config)
    name = config.get("JOB_ROUTER_NAME") or "jobrouter"
    return RouteTable(config, name, constraint, routes, problems, pre_route, post_route)


def load_source_constraint(config: ConfigTable) -> Expression | None:
    text = config.get(SOURCE_CONSTRAINT)
    try:
        return Expression(text, long_form=False) if text else None
    except ExpressionError as error:
        where = config.origin(SOURCE_CONSTRAINT)
        raise TransformError(where, f"{SOURCE_CONSTRAINT} is {error}") from None


def load_shared_transform(config: ConfigTable, listing: str, name: str) -> Transform:
    """Load a pre- or post-route transform that the setting `listing` names."""
    setting = f"JOB_ROUTER_TRANSFORM_{name}"
    if not config.raw(setting):
        raise TransformError(
            config.origin(listing), f"{listing} lists {name}, but {setting} is not set"
        )
    try:
        transform = _parse(config, setting, name)
        if transform.requirements is None:
            for statement in transform.body:
                if isinstance(statement, Invalid):
                    raise TransformError.at(statement, statement.reason)
    except TransformError as error:
        raise TransformError(error.where, f"transform {name}: {error.reason}") from None
    return transform


def load_routes(config: ConfigTable) -> tuple[tuple[Route, ...], tuple[Problem, ...]]:
    routes = []
    problems = [
        Problem(setting, config.origin(setting), OLD_SYNTAX, malformed=False)
        for setting in OLD_ROUTE_LISTS
        if config.raw(setting)
    ]
    for name in config.get_list(ROUTE_NAMES):
        setting = f"{ROUTE_PREFIX}{name}"
        if setting.upper() == ROUTE_NAMES or not (config.raw(setting) or "").strip():
            message = f"it is listed, but {setting} does not define it"
            problems.append(Problem(name, config.origin(ROUTE_NAMES), message, malformed=False))
            continue
        try:
            transform = _parse(config, setting, name)
            route = build_route(config, transform)
            if route.requirements is None and not config.get(SOURCE_CONSTRAINT):
                reason = "it needs a line `REQUIREMENTS expression`, with no `=`"
                raise TransformError(transform.where, reason)
            routes.append(route)
        except TransformError as error:
            problems.append(Problem(name, error.where, error.reason))
    return tuple(routes), tuple(problems)


def _parse(config: ConfigTable, setting: str, name: str) -> Transform:
    transform = parse_transform(name, config.origin(setting), config.lines(setting))
    _check_conditions(transform.body, Expander(config.raw))
    return transform


def _check_conditions(body: tuple[Statement, ...], macros: Expander) -> None:
    """Refuse an invalid condition now, rather than fail the first job that reaches it."""
    for statement in body:
        for branch in statement.branches if isinstance(statement, Conditional) else ():
            try:
                fixed = branch.condition is None or conditions.check(branch.condition, macros)
            except conditions.ConditionError as error:
                raise TransformError.at(branch, error) from None
            if fixed is not False:
                _check_conditions(branch.body, macros)
            if fixed:
                break
