"""`evrouter status`."""

import contextlib
import time

import click

from evrouter.admin.client import Client
from evrouter.admin.protocol import Report, Request
from evrouter.cli.asking import ask
from evrouter.cli.output import duration, json_option, local_time, print_json, print_table, say
from evrouter.errors import EvrouterError
from evrouter.routes.pauses import Pause


@click.command()
@click.option("--watch", "-w", is_flag=True, help="Repeat until interrupted, across restarts.")
@click.option(
    "--interval",
    type=click.FloatRange(0.1, 86400),
    default=2,
    show_default=True,
    metavar="SECONDS",
    help="The time between two reports of --watch.",
)
@json_option
@click.pass_obj
def status(local_name: str | None, watch: bool, interval: float, as_json: bool) -> None:
    """Show routes and their limits, waiting jobs, hooks and log lag."""
    if not watch:
        _show(ask(local_name, Request("status"), as_json), as_json)
        return
    client = Client(local_name)
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            try:
                report = client.ask(Request("status"))
            except EvrouterError as error:
                report = {"error": str(error)}
            if not as_json:
                click.clear()
                say(local_time(time.time()))
            _show(report, as_json)
            time.sleep(interval)


def _show(report: Report, as_json: bool) -> None:
    if as_json:
        print_json(report)
    elif "error" in report:
        say(report["error"], fg="red")
    else:
        _show_summary(report)
        _show_tables(report)


def _show_summary(report: Report) -> None:
    limit = "" if report["max_jobs"] is None else f" of {report['max_jobs']}"
    doing = f"pairs: {report['pairs']}{limit}" if report["ready"] else "reading the job queue"
    uptime = duration(report["uptime_seconds"])
    say(f"{report['name']}: evrouter {report['version']}, up {uptime}, {doing}", bold=True)
    for problem in report["problems"]:
        say(f"Problem: {problem}", fg="red")
    if report["all_paused"]:
        say("All routes are paused, also those that are loaded later.", fg="yellow")
    if files := report["changed_files"]:
        say(f"Changed on disk, and not loaded: {', '.join(files)}", fg="yellow")
    if count := report["stuck"]["count"]:
        say(" ".join([f"Stuck pairs: {count}.", *report["stuck"]["jobs"]]), fg="red")


def _show_tables(report: Report) -> None:
    tables: dict[str, list[tuple[object, ...]]] = {
        "ROUTE STATE JOBS IDLE RUNNING HELD WAITING NOTE": list(map(_route_row, report["routes"])),
        "WAITING JOBS OLDEST": [
            (each["reason"], each["jobs"], duration(each["oldest_seconds"]))
            for each in report["waiting"]
        ],
        "KEYWORD HOOK RUNNING QUEUED ATTEMPTS FAILURES": [
            (
                hook["keyword"],
                hook["hook"],
                _against(hook["running"], hook["limit"]),
                *(hook[count] for count in ("queued", "attempts", "failures")),
            )
            for hook in report["hooks"]
        ],
        "SCHEDD STATE QUEUE_LOG_LAG EVENT_LOG_LAG": [
            (
                schedd["name"],
                "up" if schedd["up"] else "down",
                _lag(schedd["queue_log_lag_bytes"]),
                _lag(schedd["event_log_lag_bytes"]),
            )
            for schedd in report["schedds"]
        ],
    }
    for header, rows in tables.items():
        # Until the queue has been read, every route would look empty.
        if rows and (report["ready"] or not header.startswith("ROUTE")):
            say()
            print_table(header.split(), rows)


def _route_row(route: Report) -> tuple[object, ...]:
    notes = []
    if pause := route["paused"]:
        notes.append(f"{Pause(**pause)} at {local_time(pause['since'])}")
    if route["idle_edited_jobs"] or route["max_idle_edited_jobs"] is not None:
        edited = _against(route["idle_edited_jobs"], route["max_idle_edited_jobs"])
        notes.append(f"{edited} edited jobs are idle")
    if route["max_jobs_per_minute"] is not None:
        notes.append(f"at most {route['max_jobs_per_minute']:g} jobs a minute")
    if route["throttle"] is not None:
        notes.append(f"throttled to {route['throttle']:.0f} new jobs an interval")
    return (
        route["name"],
        route["state"],
        _against(route["jobs"], route["max_jobs"]),
        _against(route["idle_jobs"], route["max_idle_jobs"]),
        route["pairs"]["running"],
        route["pairs"]["held"],
        route["waiting_jobs"],
        "; ".join(notes),
    )


def _against(count: int, limit: int | None) -> str:
    return str(count) if limit is None else f"{count}/{limit}"


def _lag(unread_bytes: int | None) -> str:
    return "not read" if unread_bytes is None else f"{unread_bytes} B"
