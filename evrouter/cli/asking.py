"""What the commands that ask the daemon have in common."""

import contextlib
from collections.abc import Iterator

import click

from evrouter.admin.client import Client
from evrouter.admin.protocol import Report, Request
from evrouter.classad.job import JobId
from evrouter.cli.output import print_json
from evrouter.config.load import load_config
from evrouter.errors import EvrouterError

ad_option = click.option(
    "--ad",
    "ad_file",
    type=click.File("rb"),
    metavar="FILE",
    help="In place of JOB, one job from `condor_q -long` or `-json`; - reads standard input.",
)
copy_option = click.option(
    "--copy",
    "is_copy",
    is_flag=True,
    help="JOB is a copy's id. Needed only if a second schedd has given it an original's id.",
)


def ask(local_name: str | None, request: Request, as_json: bool) -> Report:
    with errors_as_json(as_json):
        return Client(local_name).ask(request)


@contextlib.contextmanager
def errors_as_json(wanted: bool) -> Iterator[None]:
    """A script that asks for JSON gets some, whatever happens."""
    try:
        yield
    except EvrouterError as error:
        if wanted:
            print_json({"error": str(error)})
        raise


def job_id(_context: click.Context, _parameter: click.Parameter, text: str | None) -> str | None:
    """A click callback. A bare cluster stands for its first job."""
    if text is None:
        return None
    job = JobId.parse(text) or JobId.parse(f"{text}.0")
    if job is None:
        raise click.BadParameter("a job id looks like 1234.0")
    return str(job)


def complete_route(context: click.Context, _parameter: click.Parameter, begun: str) -> list[str]:
    try:
        config = load_config(context.find_root().params.get("local_name"))
        names = config.get_list("JOB_ROUTER_ROUTE_NAMES")
    except EvrouterError:
        return []
    return [name for name in names if name.lower().startswith(begun.lower())]
