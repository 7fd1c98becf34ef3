"""`evrouter plan`."""

import contextlib
import gc
import itertools
import logging
import sys
from pathlib import Path
from typing import BinaryIO

import click

from evrouter.admin.client import Client
from evrouter.admin.protocol import CommandError, ExitCode, Report, Request
from evrouter.classad.saved_ads import read_ads
from evrouter.cli.asking import errors_as_json
from evrouter.cli.output import (
    counted,
    json_option,
    print_change_counts,
    print_json,
    print_table,
    say,
)
from evrouter.config.hooks import HookType
from evrouter.config.load import activate_bindings, load_config, with_file_last
from evrouter.config.table import ConfigTable, Setting
from evrouter.errors import ConfigError, EvrouterError
from evrouter.routes import forecast_report
from evrouter.routes.configuration import Configuration
from evrouter.state.stored import with_kept_routes

_WARNINGS_SHOWN = 10


@click.command()
@click.option(
    "--config",
    "extra",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Read FILE after the configuration on disk.",
)
@click.option(
    "--ads",
    type=click.File("rb"),
    metavar="FILE",
    help="In place of the queue, jobs saved from condor_q or condor_history; - is standard input.",
)
@click.option("--strict", is_flag=True, help="Exit with 1 if there is a warning.")
@json_option
@click.pass_context
def plan(
    context: click.Context, extra: Path | None, ads: BinaryIO | None, strict: bool, as_json: bool
) -> None:
    """Show what the configuration on disk would do to the queue, before you load it.

    It needs no daemon, writes nothing and runs no hook. Counts are compared with the running
    daemon's configuration, or else with the one on disk without FILE.
    """
    with errors_as_json(as_json):
        report = _report(context.obj, extra, ads)
    (print_json if as_json else _show)(report)
    if strict and report["warnings"]:
        context.exit(ExitCode.FAILED)


def _report(local_name: str | None, extra: Path | None, ads: BinaryIO | None) -> Report:
    on_disk = load_config(local_name)
    config = with_kept_routes(with_file_last(on_disk, extra) if extra else on_disk)
    activate_bindings(config)
    # Only now: the bindings read the configuration when imported, and exit if it is broken.
    from evrouter.admin import planner
    from evrouter.daemon import preflight

    logging.disable(logging.WARNING)
    gc.disable()  # it would walk the whole queue again and again
    new = Configuration(config)
    jobs = planner.saved_jobs(read_ads(ads)) if ads else planner.live_jobs(new)
    old, compared_with = None, None
    try:
        in_force = Client(local_name).ask(Request("in_force"))
        old = Configuration(ConfigTable(Setting(*each) for each in in_force["settings"]))
        compared_with = "the configuration in force"
        for route, count in () if ads else in_force["idle_edited"].items():
            jobs.limits.usage(route).idle_edited = count
    except CommandError:
        with contextlib.suppress(ConfigError):  # FILE may be what mends it
            old = Configuration(with_kept_routes(on_disk)) if extra else None
            compared_with = f"the configuration without {extra}" if old else None
    with click.progressbar(
        itertools.count(),
        jobs.total,
        "Planning",
        hidden=not sys.stderr.isatty(),
        show_pos=True,
        file=sys.stderr,
    ) as bar:
        forecast, before = planner.forecasts(jobs, new, old, bar.update)
    if ads and not forecast.jobs:
        raise EvrouterError(f"{ads.name} holds no job")
    findings = preflight.errors(new)
    findings += forecast_report.never_tried(new.table, str(extra.absolute()) if extra else None)
    hooks = [h.setting for h in new.settings.hooks.all_hooks() if h.type is HookType.TRANSLATE]
    return {"compared_with": compared_with, "hooks_not_run": hooks} | (
        forecast_report.report(new.table, forecast, (old.table, before) if old else None, findings)
    )


def _show(report: Report) -> None:
    warnings = report["warnings"]
    for each in warnings[:_WARNINGS_SHOWN]:
        jobs = f" in {counted(each['jobs'], 'job')}, such as {each['sample']}" * bool(each["jobs"])
        say(f"Warning: {each['message']}{jobs}", fg="yellow")
    if more := len(warnings[_WARNINGS_SHOWN:]):
        say(f"There are {more} more warnings; --json has them all.", fg="yellow")
    if warnings:
        say()
    say(
        f"{counted(report['jobs'], 'job')}, of which {report['idle_jobs']:,} can be routed.",
        bold=True,
    )
    if report["compared_with"]:
        say(f"In brackets: the difference from {report['compared_with']}.")
    say()
    rows = [_route_row(route, report["compared_with"]) for route in report["routes"]]
    print_table(("ROUTE", "MATCH", "GO AT ONCE", "WAIT", "NOTE"), rows)
    say()
    if report["attributes"]:
        print_change_counts(report["attributes"])
    else:
        say("No attribute changes.")
    if hooks := report["hooks_not_run"]:
        say(f"These hooks were not run, and may change more: {', '.join(hooks)}")


def _route_row(route: Report, is_compared: object) -> tuple[object, ...]:
    now, before = route["now"] or {}, route["before"] or {}
    cells = []
    for column in ("match", "go", "wait"):
        change = now.get(column, 0) - before.get(column, 0) if is_compared else 0
        cells.append(f"{now.get(column, 0):,}" + f" ({change:+,})" * bool(change))
    note = "deleted" if not now else "new" if is_compared and not before else ""
    return route["name"], *cells, note
