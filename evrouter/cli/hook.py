"""`evrouter hook`: run one hook as the daemon would, and show what would come of it."""

from typing import BinaryIO

import click

from evrouter.admin.client import Client
from evrouter.admin.protocol import ExitCode, Report, Request
from evrouter.classad.ad import decode
from evrouter.classad.saved_ads import read_one_ad
from evrouter.cli.asking import ad_option, complete_route, errors_as_json, job_id
from evrouter.cli.output import json_option, print_json, say
from evrouter.config.hooks import HookType
from evrouter.config.load import activate_bindings, load_config
from evrouter.errors import EvrouterError
from evrouter.state.stored import with_kept_routes

_KINDS = ("translate", "update", "finalize", "cleanup")


@click.command()
@click.argument("kind", metavar="|".join(_KINDS), type=click.Choice(_KINDS))
@click.argument("job", required=False, callback=job_id)
@ad_option
@click.option("--failed", is_flag=True, help="Use the input of the job's last failed attempt.")
@click.option("--route", metavar="ROUTE", shell_complete=complete_route, help="Assume this route.")
@click.option(
    "--program",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    help="Try this program in place of the configured one.",
)
@click.option("--persistent", is_flag=True, help="Run it as a long-lived hook.")
@click.option("--force", is_flag=True, help="Run cleanup though the job's copy has not ended.")
@click.option("--input", "only_input", is_flag=True, help="Only print what the hook would read.")
@json_option
@click.pass_context
def hook(
    context: click.Context,
    kind: str,
    job: str | None,
    ad_file: BinaryIO | None,
    failed: bool,
    route: str | None,
    program: str | None,
    persistent: bool,
    force: bool,
    only_input: bool,
    as_json: bool,
) -> None:
    """Run one hook for one job, and show what the router would do next.

    It has the account, environment, input and timeout that the daemon would give it. Nothing is
    written to the queue, but the hook itself does whatever it does. Only --failed needs the
    daemon. Exits with 1 if the hook fails.
    """
    if (job is None) == (ad_file is None) or (failed and job is None):
        raise click.UsageError("give either JOB or --ad FILE; --failed needs JOB")
    with errors_as_json(as_json):
        config = with_kept_routes(load_config(context.obj))
        activate_bindings(config)
        # Only now: the bindings read the configuration when imported, and exit if it is broken.
        from evrouter.admin.workbench import Workbench

        bench = Workbench(config, HookType(kind), route)
        if failed:
            found = Client(context.obj).ask(Request("failed_input", job=job, hook=kind))
            subject = bench.of_input(found["input"], found["routing_id"])._replace(
                account=found["account"]
            )
        else:
            subject = bench.of_ad(read_one_ad(ad_file)) if ad_file else bench.of_job(job or "")
        if only_input and as_json:
            print_json({"input": decode(subject.stdin)})
        elif only_input:
            click.echo(subject.stdin, nl=False)
        if only_input:
            return
        if kind == "cleanup" and subject.has_live_copy and not force:
            why = "the job's copy has not ended, and cleanup would free what it uses"
            raise EvrouterError(f"{why}. Add --force to run it all the same")
        report = bench.run(subject, program, persistent=persistent)
    (print_json if as_json else _show)(report)
    context.exit(ExitCode.FAILED if report["failure"] else 0)


def _show(report: Report) -> None:
    say(f"{report['setting']} = {report['program']}", bold=True)
    outcome = report["failure"] or "succeeded"
    colour = "red" if report["failure"] else "green"
    say(f"As {report['account']}, in {report['seconds']:.3f} s: {outcome}", fg=colour)
    for note in report["notes"]:
        say(f"  {note}", fg="yellow")
    sections = {
        "Standard error": report["stderr"].splitlines(),
        "Changes": list(map(_change, report["changes"])),
    }
    for title, lines in sections.items():
        say()
        say(title if lines else f"{title}: none", bold=True)
        for line in lines:
            say(f"  {line}")
    say()
    say(f"Next, {report['next']}.", bold=True)


def _change(change: Report) -> str:
    before, after = (change[key] or "(not set)" for key in ("before", "after"))
    return f"{change['attribute']}: {before} -> {after}"
