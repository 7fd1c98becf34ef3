"""`evrouter history`."""

import click

from evrouter.admin.protocol import Report, Request
from evrouter.cli.asking import ask, copy_option, job_id
from evrouter.cli.output import json_option, local_time, print_json, print_table, say


@click.command()
@click.argument("job", callback=job_id)
@copy_option
@json_option
@click.pass_obj
def history(local_name: str | None, job: str, is_copy: bool, as_json: bool) -> None:
    """Show what the router has done with a job, hook attempts included.

    JOB is the id of the original or of a copy. It may have left the queue.
    """
    report = ask(local_name, Request("history", job=job, is_copy=is_copy), as_json)
    if as_json:
        print_json(report)
        return
    submitted = f", submitted {local_time(report['submitted'])}" if report["submitted"] else ""
    say(f"Job {report['job']} of {report['owner']}{submitted}", bold=True)
    show_events(report["events"])


def show_events(events: list[Report]) -> None:
    rows: list[tuple[object, ...]] = []
    for event in events:
        first, *more = _text(event).split("\n")
        rows.append((local_time(event["time"]), event["route"], event["copy"], first))
        rows += [("", "", "", line) for line in more]
    print_table(("TIME", "ROUTE", "COPY", "EVENT"), rows)


def _text(event: Report) -> str:
    text: str = event["what"]
    if event["count"] > 1:
        text += f" ({event['count']} times, last at {local_time(event['last_time'])})"
    return f"{text}: {event['detail']}" if event["detail"] else text
