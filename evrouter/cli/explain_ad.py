"""`evrouter explain --ad`: route a job on paper, with no schedd and no daemon."""

import json
import time
from typing import BinaryIO

import click

from evrouter.classad.evaluator import Evaluator
from evrouter.classad.job import id_of
from evrouter.classad.parsing import canonical
from evrouter.classad.saved_ads import read_one_ad
from evrouter.cli.explain_view import show_explanation
from evrouter.config.load import activate_bindings, load_config
from evrouter.config.table import ROUTE_NAMES
from evrouter.errors import ConfigError, EvrouterError
from evrouter.routes.configuration import Configuration, Context
from evrouter.routes.explain import Report, explain_plan
from evrouter.routes.final_ad import Failure
from evrouter.routes.limits import Limits
from evrouter.routes.plan import plan
from evrouter.routes.table import RouteTable
from evrouter.state.stored import with_kept_routes
from evrouter.workers.evaluation import Guard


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
        show_explanation(details)
    if failure:
        raise failure


def _route_offline(local_name: str | None, ad_file: BinaryIO, details: Report) -> Report:
    """Return the answer. `details` is filled as far as routing gets, also when it raises."""
    config = with_kept_routes(load_config(local_name))
    activate_bindings(config)
    current, ad = Configuration(config), read_one_ad(ad_file)
    context = Context(current.settings, current.table, Evaluator(Guard()), time.time())
    job = id_of(ad)
    planned = plan(job, ad, Limits(), context)
    details.update(explain_plan(job, ad, planned, Limits(), context))
    if planned.obstacle or planned.route is None or planned.result is None:
        _require_sound(current.table)
        return {"route": None, "ad": {}}
    if isinstance(planned.result, Failure):
        raise EvrouterError(planned.result.reason)
    routed = {name: canonical(text) for name, text in planned.result.routed.items()}
    return {"route": planned.route.name, "ad": routed}


def _require_sound(table: RouteTable) -> None:
    """A job left alone is an error if a route that might have taken it is broken."""
    problems = [problem for problem in table.problems if problem.malformed]
    if not problems and not table.config.get(ROUTE_NAMES):
        problems = list(table.problems)
        if not problems:
            raise ConfigError(f"there are no routes: {ROUTE_NAMES} is not set")
    if problems:
        raise ConfigError(str(problems[0]))
