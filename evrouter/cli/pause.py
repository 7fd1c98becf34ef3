"""`evrouter pause` and `evrouter resume`."""

import math

import click

from evrouter.admin.protocol import Report, Request
from evrouter.cli.asking import ask, complete_route
from evrouter.cli.output import counted, json_option, print_json, say
from evrouter.errors import EvrouterError

_route_argument = click.argument("route", required=False, shell_complete=complete_route)


@click.command()
@_route_argument
@click.option("--all", "every", is_flag=True, help="Every route, also those that are loaded later.")
@json_option
@click.pass_obj
def pause(local_name: str | None, route: str | None, every: bool, as_json: bool) -> None:
    """Send no more jobs to a route, even after a restart.

    Its pairs go on, and a job that also matches another route goes there. A route can be paused
    before it is loaded.
    """
    _change(local_name, Request("pause", route=route), every, as_json)


@click.command()
@_route_argument
@click.option("--all", "every", is_flag=True, help="End `pause --all`. Pauses by name stay.")
@click.option(
    "--first", type=click.IntRange(1, 10**9), metavar="N", help="Take N jobs, and pause again."
)
@click.option(
    "--percent",
    type=click.FloatRange(0, 100, min_open=True),
    metavar="P",
    help="Take only this share of the jobs. A larger share includes the same jobs.",
)
@json_option
@click.pass_obj
def resume(
    local_name: str | None,
    route: str | None,
    every: bool,
    first: int | None,
    percent: float | None,
    as_json: bool,
) -> None:
    """Let a paused route take jobs again: all of them, the first few, or a share."""
    if sum(map(bool, (every, first, percent))) > 1 or (percent and math.isnan(percent)):
        raise click.UsageError("give at most one of --all, --first N and --percent P")
    _change(
        local_name, Request("resume", route=route, first=first, percent=percent), every, as_json
    )


def require_saved(report: Report) -> None:
    if report["not_saved"]:
        raise EvrouterError(f"the pause holds only until a restart: {report['not_saved']}")


def _change(local_name: str | None, request: Request, every: bool, as_json: bool) -> None:
    if every == bool(request.route) or request.route == "":
        raise click.UsageError("give either ROUTE or --all")
    report = ask(local_name, request, as_json)
    if as_json:
        print_json(report)
    else:
        say(_of_all(report) if every else _of_one(report))
        if not report["loaded"] and report["paused"]:
            hint = f" Did you mean {report['similar']}?" if report["similar"] else ""
            say(f"No route of that name is loaded yet.{hint}", fg="yellow")
    require_saved(report)


def _of_one(report: Report) -> str:
    if report["first"]:
        state = f"takes {counted(report['first'], 'job')}, and then pauses"
    elif report["percent"]:
        state = f"takes {report['percent']:g}% of its jobs"
    elif report["paused"]:
        state = "is paused" if report["changed"] else "was already paused"
    else:
        state = "is resumed" if report["changed"] else "was not paused"
    return f"Route {report['route']} {state}."


def _of_all(report: Report) -> str:
    if report["paused"]:
        return "All routes are paused, also those that are loaded later."
    if names := report["paused_by_name"]:
        return f"All routes are resumed but those that were paused by name: {', '.join(names)}."
    return "All routes are resumed."
