"""`evrouter convert`: print today's syntax for routes and transforms in the bracketed form."""

import shlex
import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

import click

from evrouter.classad import library
from evrouter.classad.ad import Ad, decode, encode, one_line
from evrouter.classad.job import id_of
from evrouter.classad.saved_ads import read_ads
from evrouter.classad.value import TOO_COSTLY, Value
from evrouter.config.load import activate_bindings, load_config
from evrouter.config.table import ConfigTable
from evrouter.errors import ConfigError
from evrouter.routes.old_syntax.convert import convert as converted
from evrouter.routes.old_syntax.differences import SAMPLES, Comparison
from evrouter.workers.evaluation import Guard

_FILE = "JOB_ROUTER_ENTRIES_FILE"
_COMMAND = "JOB_ROUTER_ENTRIES_CMD"
_COMMAND_TIMEOUT = 120


@click.command()
@click.option(
    "--ads",
    type=click.File("rb"),
    metavar="FILE",
    help="Also compare these jobs, as saved from condor_q -long or -json.",
)
@click.option(
    "--accept-differences", is_flag=True, help="Print the result even if it changes jobs."
)
@click.pass_obj
def convert(local_name: str | None, ads: BinaryIO | None, accept_differences: bool) -> None:
    """Print today's syntax for routes in the old, bracketed one.

    That is [ name = value; ... ], in transforms too.
    Reads JOB_ROUTER_ENTRIES (also _FILE, and _CMD, which it runs), JOB_ROUTER_DEFAULTS,
    JOB_ROUTER_ROUTE_<name> and JOB_TRANSFORM_<name>. Put the output after the present
    configuration: it replaces the old definitions. No file is changed.

    Sample jobs are routed before and after. If an ad differs, it says how, prints no
    configuration, and exits with 1.
    """
    config = load_config(local_name)
    activate_bindings(config=config)
    conversion = converted(config, _fetch(config))
    if not conversion.text:
        _tell("No route or transform is in the bracketed syntax.")
        return
    jobs = list(read_ads(ads)) if ads else []
    differences = [*conversion.losses, *_differences(Comparison(conversion), jobs)]
    for text in conversion.notes:
        _tell(f"note: {text}")
    for text in differences:
        _tell(f"difference: {text}")
    if not differences:
        _tell(f"No difference for {len(SAMPLES) + len(jobs)} sample jobs.")
    elif not accept_differences:
        raise ConfigError(
            "the converted routes would not mean the same; "
            "to print them and mend them by hand, add --accept-differences"
        )
    click.echo(encode(conversion.text), nl=False)


def _differences(comparison: Comparison, jobs: Sequence[Ad]) -> list[str]:
    """One for each route and attribute, with the first job that shows it."""
    first: dict[tuple[str, str], str] = {}
    known: dict[tuple[str, str], Value] = {}
    trials = [(label, job, True) for label, job in SAMPLES.items()]
    for label, job, is_sample in trials + [(f"job {id_of(job)}", job, False) for job in jobs]:
        costly = library.evaluate if is_sample else partial(_evaluate, known, Guard())
        for route, subject, text in comparison.differences(job, costly, on_every_route=is_sample):
            first.setdefault((route, subject), f"route {route}: {subject} {text} (for {label})")
    return list(first.values())


def _evaluate(
    known: dict[tuple[str, str], Value], guard: Guard, native: str, members: str
) -> Value:
    """A guard forks for each expression, and most jobs of a queue give it the same values."""
    value = known.get((native, members)) or guard(native, members)
    if value is not TOO_COSTLY:
        known[native, members] = value
    return value


def _tell(text: str) -> None:
    click.echo(one_line(text), err=True)


def _fetch(config: ConfigTable) -> dict[str, str]:
    fetched = {}
    if path := config.get(_FILE):
        try:
            fetched[_FILE] = Path(path).read_text("utf-8-sig", "surrogateescape")
        except OSError as error:
            raise ConfigError(f"cannot read {_FILE} {path}: {error.strerror}") from None
    if command := config.get(_COMMAND):
        fetched[_COMMAND] = _run(command)
    return fetched


def _run(command: str) -> str:
    try:
        # HTCondor's arguments are split at spaces, unless the whole is in double quotes.
        quoted = command.startswith('"') and command.endswith('"')
        arguments = shlex.split(command[1:-1]) if quoted else command.split()
        done = subprocess.run(
            arguments,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_COMMAND_TIMEOUT,
            check=False,
        )
    except (OSError, ValueError, IndexError, subprocess.TimeoutExpired) as error:
        raise ConfigError(f"cannot run {_COMMAND} {command}: {error}") from None
    if done.returncode:
        said = one_line(decode(done.stderr)).strip()
        raise ConfigError(f"{_COMMAND} {command} exited with status {done.returncode}. {said}")
    return decode(done.stdout)
