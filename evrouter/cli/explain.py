"""`evrouter explain`: what the router does with a job, and why."""

from typing import BinaryIO

import click

from evrouter.admin.protocol import Request
from evrouter.classad.ad import Ad
from evrouter.cli.asking import ad_option, ask, copy_option, job_id
from evrouter.cli.explain_view import show_explanation
from evrouter.cli.output import json_option, print_json
from evrouter.config.load import activate_bindings, load_config
from evrouter.config.schedds import read_schedds
from evrouter.config.values import SettingReader
from evrouter.errors import EvrouterError


@click.command()
@click.argument("job", required=False, callback=job_id)
@copy_option
@ad_option
@json_option
@click.option(
    "--why", is_flag=True, help="With --ad --json, add each route's test and each change."
)
@click.pass_obj
def explain(
    local_name: str | None,
    job: str | None,
    is_copy: bool,
    ad_file: BinaryIO | None,
    as_json: bool,
    why: bool,
) -> None:
    """Say why a job is or is not routed, and what its route changes.

    JOB is the id of an original or of its copy, and the running daemon answers.

    --ad needs no daemon or schedd, and runs no hook. Its JSON has `route` and `ad`, or `error`,
    and it exits with 1 if an error keeps the job from being routed.
    """
    if (job is None) == (ad_file is None):
        raise click.UsageError("give either JOB or --ad FILE")
    if ad_file:
        from evrouter.cli.explain_ad import explain_ad

        explain_ad(local_name, ad_file, as_json=as_json, why=why)
    else:
        report = ask(local_name, Request("explain", job=job, is_copy=is_copy), as_json)
        if copy_ad := report.pop("copy_ad", None):
            report["why_idle"] = _why_idle(local_name, Ad.of(copy_ad), report["waiting_originals"])
        (print_json if as_json else show_explanation)(report)


def _why_idle(local_name: str | None, copy: Ad, waiting_originals: int) -> list[str]:
    try:
        config = load_config(local_name)
        activate_bindings(config)
        # Only now: the bindings read the configuration when imported, and exit if it is broken.
        from evrouter.admin.copy_report import why_idle
        from evrouter.routes.lint.starvation import jobs_offered
        from evrouter.schedd.worker.matchmaking import analyse

        values = SettingReader(config)
        source, destination = read_schedds(values)
        if destination is not source and not destination.pool:
            return ["To see why it does not start, set JOB_ROUTER_SCHEDD2_POOL"]
        return why_idle(analyse(destination, copy), copy, waiting_originals, jobs_offered(values))
    except EvrouterError as error:
        return [f"The pool could not be asked why it does not start: {error}"]
