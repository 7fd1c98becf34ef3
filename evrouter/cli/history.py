"""`evrouter history`."""

import click

from evrouter.admin.client import Client, NotRunningError
from evrouter.admin.protocol import Report, Request
from evrouter.cli.asking import complete_route, copy_option, errors_as_json, job_id, since_option
from evrouter.cli.output import change_line, json_option, local_time, print_json, print_table, say
from evrouter.config.load import load_config


@click.command()
@click.argument("job", required=False, callback=job_id)
@copy_option
@click.option("--route", metavar="ROUTE", shell_complete=complete_route, help="Only on this route.")
@click.option("--owner", metavar="ACCOUNT", help="Only of this account.")
@since_option
@click.option(
    "--limit",
    type=click.IntRange(1, 100_000),
    default=100,
    show_default=True,
    help="Without JOB, show the latest so many entries.",
)
@json_option
@click.pass_obj
def history(
    local_name: str | None,
    job: str | None,
    is_copy: bool,
    route: str | None,
    owner: str | None,
    since: float,
    limit: int,
    as_json: bool,
) -> None:
    """Show what the router has done with one job, or search what it has done with all.

    JOB is the id of the original or of a copy. It may have left the queue. While the daemon is
    down, root can still read the history.
    """
    if job and (route or owner or since):
        raise click.UsageError("--route, --owner and --since search all jobs, so give no JOB")
    request = Request("history", job, is_copy, route, owner, since=since, limit=limit)
    with errors_as_json(as_json):
        try:
            report = Client(local_name).ask(request)
        except NotRunningError:
            from evrouter.admin.timelines import answer_from_file

            report = answer_from_file(load_config(local_name), request)
    report["events"] = report.pop("rows", [])
    if as_json:
        print_json(report)
        return
    if job:
        submitted = f", submitted {local_time(report['submitted'])}" if report["submitted"] else ""
        say(f"Job {report['job']} of {report['owner']}{submitted}", bold=True)
    show_events(report["events"], () if job else ("job", "owner"))
    if report.get("more"):
        say("There are earlier entries; raise --limit to see them.")


def show_events(events: list[Report], more_columns: tuple[str, ...] = ()) -> None:
    columns = (*more_columns, "route", "copy")
    rows: list[tuple[object, ...]] = []
    for event in events:
        first, *more = _text(event).split("\n")
        rows.append((local_time(event["time"]), *(event[name] for name in columns), first))
        more += [f"  {change_line(change)}" for change in event["changes"]]
        rows += [("", *[""] * len(columns), line) for line in more]
    print_table(("TIME", *map(str.upper, columns), "EVENT"), rows)


def _text(event: Report) -> str:
    text: str = event["what"]
    if event["count"] > 1:
        text += f" ({event['count']} times, last at {local_time(event['last_time'])})"
    return f"{text}: {event['detail']}" if event["detail"] else text
