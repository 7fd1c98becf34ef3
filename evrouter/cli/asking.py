"""What the commands that ask the daemon have in common."""

import contextlib
import re
import time
from collections.abc import Iterator
from datetime import date, datetime

import click

from evrouter.admin.client import Client
from evrouter.admin.protocol import Report, Request
from evrouter.classad.job import JobId
from evrouter.cli.output import print_json
from evrouter.config.load import load_config
from evrouter.config.table import ROUTE_NAMES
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
        names = config.get_list(ROUTE_NAMES)
    except EvrouterError:
        return []
    return [name for name in names if name.lower().startswith(begun.lower())]


def moment(_context: click.Context, _parameter: click.Parameter, text: str | None) -> float:
    """A click callback for a time in the past. None is the beginning of time."""
    text = (text or "").strip()
    if ago := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhd])", text.lower()):
        return time.time() - float(ago[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[ago[2]]
    if not text or re.fullmatch(r"[0-9]{10}(?:\.[0-9]+)?", text):
        return float(text or 0)
    if re.fullmatch(r"[0-9]{1,2}:[0-9:]+", text):
        text = f"{date.today()} {text.zfill(len(text) + (text[1] == ':'))}"
    try:
        seconds = datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise click.BadParameter("write it as 30m, 2h, 1d, 14:30 or '2027-01-02 14:30'") from None
    if seconds > time.time():
        raise click.BadParameter(f"{text} is in the future")
    return seconds


since_option = click.option(
    "--since",
    callback=moment,
    metavar="TIME",
    help="Only from this time on: 30m, 2h, 1d, 14:30 or '2027-01-02 14:30'.",
)
