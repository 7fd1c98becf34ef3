"""`evrouter explain`: what the router does with a job, and why."""

from typing import BinaryIO

import click

from evrouter.admin.protocol import Request
from evrouter.cli.asking import ad_option, ask, copy_option, job_id
from evrouter.cli.explain_view import show_explanation
from evrouter.cli.output import json_option, print_json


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
        (print_json if as_json else show_explanation)(report)
