"""`evrouter undo`."""

from dataclasses import replace

import click

from evrouter.admin.protocol import Report, Request
from evrouter.cli.asking import ask, complete_route, since_option
from evrouter.cli.output import counted, json_option, print_change_counts, print_json, say
from evrouter.cli.pause import require_saved

_LEFT = {
    "started": "started",
    "routed": "routed to a copy since",
    "changed": "changed since",
    "refused": "refused by the schedd",
}
_JOBS_NAMED = 5


@click.command()
@click.argument("route", shell_complete=complete_route)
@since_option
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@json_option
@click.pass_obj
def undo(local_name: str | None, route: str, since: float, yes: bool, as_json: bool) -> None:
    """Pause a route, and give its jobs back the values that it has edited in place.

    It shows what it will do, and asks. Jobs that have started, or whose values have changed since,
    are left. It is safe to run again. With --json and no --yes, it only tells what it would do.
    """
    request = Request("undo", route=route, since=since)
    if not yes:
        preview = ask(local_name, request, as_json)
        if as_json:
            print_json(preview)
            return
        _show(preview, f"This pauses route {preview['route']} and restores")
        click.confirm("Go on?", abort=True)
    report = ask(local_name, replace(request, confirmed=True), as_json)
    if as_json:
        print_json(report)
    else:
        shown = report if yes else report | {"attributes": []}
        _show(shown, f"Route {report['route']} is paused. Restored")
    require_saved(report)


def _show(report: Report, opening: str) -> None:
    say(f"{opening} {counted(report['jobs'], 'job')}.", bold=True)
    if report["attributes"]:
        print_change_counts(report["attributes"])
    for why, jobs in report["left"].items():
        if jobs:
            named = " ".join(jobs[:_JOBS_NAMED]) + " ..." * (len(jobs) > _JOBS_NAMED)
            say(f"Left, as {_LEFT[why]}: {counted(len(jobs), 'job')} ({named})", fg="yellow")
