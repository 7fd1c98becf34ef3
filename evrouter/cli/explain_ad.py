"""`evrouter explain --ad`: route a job on paper, with no schedd and no daemon."""

import json
from typing import BinaryIO

import click

from evrouter.ads.ad import Ad
from evrouter.ads.job import JobId
from evrouter.ads.long_form import parse_long_form
from evrouter.ads.parsing import ExpressionError, canonical
from evrouter.cli.explain_view import show_explanation
from evrouter.config.load import activate_bindings, load_config
from evrouter.errors import ConfigError, EvrouterError
from evrouter.routes.candidate import why_not_candidate
from evrouter.routes.explain import Report, apply_route, explain_changes, explain_routes
from evrouter.routes.route import Route
from evrouter.routes.table import ROUTE_NAMES, RouteTable, build_table


def explain_ad(local_name: str | None, ad_file: BinaryIO, *, as_json: bool, why: bool) -> None:
    details: Report = {}
    failure = None
    try:
        answer = _route_offline(local_name, ad_file, details)
    except EvrouterError as error:
        answer, failure = {"error": True}, error
        details["message"] = str(error)
    if as_json:
        click.echo(json.dumps(answer | details if why else answer, indent=1, sort_keys=True))
    elif "routes" in details:
        show_explanation(details, details.get("changes"))
    if failure:
        raise failure


def _route_offline(local_name: str | None, ad_file: BinaryIO, details: Report) -> Report:
    """Return the answer. `details` is filled as far as routing gets, also when it raises."""
    config = load_config(local_name)
    activate_bindings(config=config)
    table = build_table(config)
    ad = _read_ad(ad_file)
    job = JobId(ad.integer("ClusterId") or 0, ad.integer("ProcId") or 0)
    details.update(explain_routes(table, job, ad))
    for entry, listed in zip(details["routes"], table.routes, strict=True):
        entry["blocked"] = _why_closed(listed)

    matching = [] if why_not_candidate(ad, table.router_name) else table.matching(ad)
    route = next((route for route in matching if not _why_closed(route)), None)
    if route is None:
        _require_sound(table)
        return {"route": None, "ad": {}}
    details["changes"] = explain_changes(table, route, job, ad)
    routed = apply_route(table, route, job, ad)
    return {"route": route.name, "ad": {name: canonical(text) for name, text in routed.items()}}


def _read_ad(file: BinaryIO) -> Ad:
    text = file.read().decode("utf-8-sig", "surrogateescape")
    source = getattr(file, "name", "standard input")
    try:
        ad = parse_long_form(text)
    except ExpressionError as error:
        raise ExpressionError(f"{source}: {error}") from None
    if not ad:
        raise ExpressionError(f"{source} holds no job")
    if sum(line.partition("=")[0].strip().lower() == "procid" for line in text.split("\n")) > 1:
        raise ExpressionError(f"{source} holds several jobs; give it one")
    return ad


def _why_closed(route: Route) -> str | None:
    """Why the route has no room even with no job routed."""
    if route.max_jobs <= 0:
        return f"MaxJobs is {route.max_jobs}"
    return "MaxIdleJobs is 0" if route.max_idle_jobs == 0 else None


def _require_sound(table: RouteTable) -> None:
    """A job left alone is an error if a route that might have taken it is broken."""
    problems = [problem for problem in table.problems if problem.malformed]
    if not problems and not table.config.get(ROUTE_NAMES):
        problems = list(table.problems)
        if not problems:
            raise ConfigError(f"there are no routes: {ROUTE_NAMES} is not set")
    if problems:
        raise ConfigError(str(problems[0]))
