"""Print the reports of `routes.explain` for a person: in colour on a terminal, plain in a pipe."""

from itertools import groupby

from evrouter.admin.protocol import Report
from evrouter.cli.history import show_events
from evrouter.cli.output import change_line, local_time, say, short
from evrouter.routes.rewrite import ROUTER


def show_explanation(report: Report) -> None:
    say(report["summary"].removesuffix(".") + ".", bold=True)
    for note in (*report.get("why_idle", ()), *report.get("notes", ())):
        say(f"  {note}", fg="yellow")
    if edits := report.get("edits_not_passed_on"):
        say("")
        say("Edits that the copy has not got", bold=True)
        for edit in edits:
            values = f"{short(edit['original'])} here and {short(edit['copy'])} in the copy"
            say(f"  {edit['attribute']} is {values}: {edit['why']}")
    if commands := report.get("commands"):
        say("")
        say("To reach the copy", bold=True)
        for command in commands:
            say(f"  {command}")
    for edit in report.get("edits", ()):
        say("")
        say(f"Edited by route {edit['route']} at {local_time(edit['time'])}", bold=True)
        for change in edit["changes"]:
            say(f"  {change_line(change)}")
    if report.get("history"):
        say("")
        show_events([event | {"changes": []} for event in report["history"]])
    _show_routes(report)
    if changes := report["changes"]:
        _show_changes(changes)
        if changes["error"]:
            say(f"The route fails on this job: {changes['error']}", fg="red")


def _show_routes(report: Report) -> None:
    if constraint := report["source_constraint"]:
        say("")
        _show_test("Source constraint", constraint)
    for route in report["routes"]:
        say("")
        _show_test(f"Route {route['name']}", route)
    for problem in report["problems"]:
        say("")
        say(problem, fg="red")


def _show_changes(report: Report) -> None:
    say("")
    subject = "the job" if report["in_place"] else "the copy"
    say(f"Changes to {subject}" if report["changes"] else f"No change to {subject}", bold=True)
    for (where, statement), group in groupby(
        report["changes"], lambda change: (change["where"], change["statement"])
    ):
        changes = list(group)
        say(f"  {where}: {short(statement)}", fg="cyan")
        if where == ROUTER:
            changes = _summarise(changes, "dropped", {None})
            changes = _summarise(changes, "cleared", {"0", "0.0", "false"})
        for change in changes:
            if change["skipped"]:
                say(f"      skipped: {change['skipped']}", fg="yellow")
            else:
                say(f"      {change_line(change)}")


def _summarise(changes: list[Report], verb: str, values: set[str | None]) -> list[Report]:
    """Name the routine changes on one line, and return the others."""
    if names := [change["attribute"] for change in changes if change["after"] in values]:
        say(f"      {verb}: {', '.join(names)}")
    return [change for change in changes if change["after"] not in values]


def _show_test(title: str, test: Report) -> None:
    if not test["matches"]:
        later = " yet; it depends on the time" if test["varies_with_time"] else ""
        outcome, colour = f"does not match{later}", "red"
    elif test.get("blocked"):
        outcome, colour = f"matches, but {test['blocked']}", "yellow"
    else:
        outcome, colour = "matches", "green"
    say(f"{title} ({test['where']}): {outcome}", fg=colour)
    for failing in test["failing"]:
        say(f"  {short(failing['clause'])}  is {short(failing['value'])}")
        for name, value in failing["attributes"].items():
            say(f"      {name} is not set" if value is None else f"      {name} = {short(value)}")
