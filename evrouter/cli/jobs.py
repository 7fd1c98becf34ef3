"""`evrouter jobs`."""

import time

import click

from evrouter.admin.protocol import Request
from evrouter.cli.asking import ask, complete_route
from evrouter.cli.output import duration, json_option, print_json, print_table
from evrouter.lifecycle.pair import PairStatus
from evrouter.routes.limits import WAITING


@click.command()
@click.option("--route", metavar="ROUTE", shell_complete=complete_route, help="Only on this route.")
@click.option("--owner", metavar="ACCOUNT", help="Only of this account.")
@click.option(
    "--state",
    "states",
    type=click.Choice([state.value for state in PairStatus]),
    multiple=True,
    help="Only in this state. May be repeated.",
)
@click.option("--stuck", is_flag=True, help="Only pairs whose next step keeps failing.")
@click.option("--waiting", is_flag=True, help="List the idle jobs that have no route yet, instead.")
@click.option(
    "--reason",
    "reasons",
    type=click.Choice([reason.value for reason in WAITING]),
    multiple=True,
    help="Only jobs that wait for this reason. May be repeated, and implies --waiting.",
)
@json_option
@click.pass_obj
def jobs(
    local_name: str | None,
    route: str | None,
    owner: str | None,
    states: tuple[str, ...],
    stuck: bool,
    waiting: bool,
    reasons: tuple[str, ...],
    as_json: bool,
) -> None:
    """List routed jobs with their copies, or the jobs that wait.

    Root and the condor account see every job, and other users see their own.
    """
    waiting = waiting or bool(reasons)
    if waiting and (states or stuck):
        raise click.UsageError("--state and --stuck are for pairs, not for waiting jobs")
    request = Request(
        "jobs", route=route, owner=owner, states=[*states, *reasons], waiting=waiting, stuck=stuck
    )
    rows = ask(local_name, request, as_json).get("rows", [])
    rows.sort(key=lambda row: tuple(map(int, row["job"].split("."))))
    if as_json:
        print_json(rows)
    elif waiting:
        now = time.time()
        print_table(
            ("JOB", "OWNER", "ROUTE", "REASON", "IDLE"),
            (
                (
                    r["job"],
                    r["owner"],
                    r["route"] or None,
                    r["reason"],
                    duration(now - r["idle_since"]),
                )
                for r in rows
            ),
        )
    else:
        print_table(
            ("JOB", "COPY", "OWNER", "ROUTE", "STATE"),
            (
                (r["job"], r["copy"], r["owner"], r["route"], r["state"] + " (stuck)" * r["stuck"])
                for r in rows
            ),
        )
