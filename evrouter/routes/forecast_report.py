"""A forecast as the report of `evrouter plan`, with its warnings."""

import re
from collections.abc import Iterator

from evrouter.classad import syntax
from evrouter.classad.ad import printable
from evrouter.classad.job import JobId
from evrouter.config.findings import Finding, advice
from evrouter.config.table import ROUTE_NAMES, ROUTE_PREFIX, ConfigTable
from evrouter.routes.explain import Report
from evrouter.routes.forecast import Forecast
from evrouter.routes.language.statements import Assign, Command, flatten
from evrouter.routes.route import Route
from evrouter.routes.table import RouteTable

_COLUMNS = ("match", "go", "wait")
_WORDS = {
    "undefined": "makes {} undefined",
    "error": "makes {} an error",
    "empty": "makes {} empty",
    "repeats": "would edit {} again and again, for ever (see EditOnce)",
    "skipped": "skips a line ({})",
    "fails": "fails ({})",
}


def report(
    table: RouteTable,
    forecast: Forecast,
    before: tuple[RouteTable, Forecast] | None,
    errors: list[Finding],
) -> Report:
    """`before` is of the configuration to compare with."""
    names = {
        route.name.lower(): route.name
        for route in (*table.routes, *(before[0].routes if before else ()))
    }
    return {
        "jobs": forecast.jobs,
        "idle_jobs": forecast.idle,
        "warnings": [
            *(_warning("configuration", each.route, str(each)) for each in errors),
            *_of_jobs(forecast),
            *(warning for route in table.routes for warning in _of_route(route, forecast)),
            *(_untried_rules(table, forecast, before[0]) if before else ()),
        ],
        "routes": [
            {"name": name, "now": _counts(table, forecast, name)}
            | {"before": before and _counts(*before, name)}
            for name in names.values()
        ],
        "attributes": forecast.changes.report(),
    }


def never_tried(table: RouteTable, file: str | None) -> Iterator[Finding]:
    """Without these, a plan would look harmless because it has not tried the routes."""
    listed = {
        f"{ROUTE_PREFIX}{name}".upper() for name in ("NAMES", *table.config.get_list(ROUTE_NAMES))
    }
    for name, _, origin, _ in table.config.settings() if file else ():
        is_route = name.upper().startswith(ROUTE_PREFIX)
        if is_route and origin.startswith(f"{file}, ") and name.upper() not in listed:
            yield advice(None, origin, f"{name} is not in {ROUTE_NAMES}")
    if not table.routes:
        yield advice(None, ROUTE_NAMES, "there are no routes")


def _counts(table: RouteTable, forecast: Forecast, name: str) -> Report | None:
    route = table.route(name)
    return {column: forecast.routes[route.name, column] for column in _COLUMNS} if route else None


def _warning(
    kind: str, route: str | None, message: str, jobs: int = 0, sample: JobId | None = None
) -> Report:
    return {
        "kind": kind,
        "route": route,
        "message": printable(message),
        "jobs": jobs,
        "sample": sample and str(sample),
    }


def _of_jobs(forecast: Forecast) -> Iterator[Report]:
    for trouble, jobs in forecast.troubles.most_common():
        kind, route, about = trouble
        message = f"route {route} {_WORDS[kind].format(about)}"
        yield _warning(kind, route, message, jobs, forecast.samples[trouble])


def _of_route(route: Route, forecast: Forecast) -> Iterator[Report]:
    matches = forecast.routes[route.name, "match"]
    says_all = route.requirements is None or route.requirements.text.lower() == "true"
    if not matches and not forecast.routes[route.name, "edited"]:
        yield _warning("matches_nothing", route.name, f"route {route.name} matches no job")
    elif matches == forecast.idle > 1 and (route.edit_in_place or not says_all):
        yield _warning(
            "matches_everything", route.name, f"route {route.name} matches every idle job"
        )
    spellings = {_stem(key): entry[0] for key, entry in forecast.attributes.items()}
    for name in _names_in(route):
        if name.lower() not in forecast.attributes and (likely := spellings.get(_stem(name))):
            message = f"route {route.name} names {name}, which no job has; did you mean {likely}?"
            yield _warning("unknown_attribute", route.name, message)


def _untried_rules(table: RouteTable, forecast: Forecast, old: RouteTable) -> Iterator[Report]:
    """A route with EditOnce that is in force has left no job to try a change on."""

    def text(config: ConfigTable, route: Route) -> list[str | None]:
        return list(map(config.raw, config.with_their_macros([ROUTE_PREFIX + route.name])))

    for route in table.routes:
        is_done = forecast.routes[route.name, "edited"] and not forecast.routes[route.name, "match"]
        if is_done and text(table.config, route) != text(old.config, route):
            message = f"route {route.name} has changed, but has edited all its jobs already"
            yield _warning("untried", route.name, f"{message}; try it on past jobs, with --ads")


def _names_in(route: Route) -> list[str]:
    """Its attributes, in expressions and macros, but no variable and no word of a string."""
    statements = [*route.transform.headers, *flatten(route.transform.body)]
    variables = {
        each.name.lower()
        for each in statements
        if isinstance(each, Assign) or (isinstance(each, Command) and each.keyword == "EVALMACRO")
    }
    texts = [
        f"{each.name} {each.argument}"
        for each in statements
        if isinstance(each, Command) and each.keyword not in ("NAME", "UNIVERSE")
    ]
    words = [
        token[1]
        for text in texts
        for token in syntax.TOKEN.finditer(text)
        if token[1] and token[2][:1] != "("
    ]
    pasted = [
        name for each in statements for name in re.findall(r"(?i)\$\w*\(MY\.(\w+)", each.text)
    ]
    return [name for name in dict.fromkeys([*words, *pasted]) if name.lower() not in variables]


def _stem(name: str) -> str:
    return name.lower().replace("_", "").removesuffix("s")
