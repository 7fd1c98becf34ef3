"""`evrouter convert`: print today's syntax for routes and transforms in the bracketed form."""

import shlex
import subprocess
from pathlib import Path

import click

from evrouter.classad.ad import decode, encode, one_line
from evrouter.config.load import load_config
from evrouter.config.table import ConfigTable
from evrouter.errors import ConfigError
from evrouter.routes.old_syntax.convert import convert as converted

_FILE = "JOB_ROUTER_ENTRIES_FILE"
_COMMAND = "JOB_ROUTER_ENTRIES_CMD"
_COMMAND_TIMEOUT = 120


@click.command()
@click.pass_obj
def convert(local_name: str | None) -> None:
    """Print today's syntax for routes in the old, bracketed one.

    That is [ name = value; ... ], in transforms too.
    Reads JOB_ROUTER_ENTRIES (also _FILE, and _CMD, which it runs), JOB_ROUTER_DEFAULTS,
    JOB_ROUTER_ROUTE_<name> and JOB_TRANSFORM_<name>. Put the output after the present
    configuration: it replaces the old definitions. No file is changed.
    """
    config = load_config(local_name)
    if text := converted(config, _fetch(config)):
        click.echo(encode(text), nl=False)
    else:
        click.echo("No route or transform is in the bracketed syntax.", err=True)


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
