"""The command group. Each command is imported only when it is used, so that all start quickly."""

import importlib

import click

from evrouter.admin.protocol import CommandError
from evrouter.classad.ad import one_line
from evrouter.errors import EvrouterError

# Each command's module.
_COMMANDS = {
    "run": "run",
    "check": "check",
    "plan": "plan",
    "status": "status",
    "jobs": "jobs",
    "explain": "explain",
    "history": "history",
    "hook": "hook",
    "pause": "pause",
    "resume": "pause",
    "undo": "undo",
    "convert": "convert",
}
_EPILOG = """\b
Exit codes: 0 done, 1 failed, 2 wrong usage, 3 the daemon does not answer,
4 no such job or route, 5 not permitted.

\b
Completion in bash (or zsh_source, fish_source):
  eval "$(_EVROUTER_COMPLETE=bash_source evrouter)"
"""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(
            importlib.import_module(f"evrouter.cli.{_COMMANDS[cmd_name]}"), cmd_name
        )
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except CommandError as error:
            click.echo(f"Error: {one_line(str(error))}", err=True)
            ctx.exit(error.exit_code)
        except EvrouterError as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Commands, epilog=_EPILOG, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="evrouter")
@click.option(
    "--local-name",
    metavar="NAME",
    help="Prefer settings written as NAME.SETTING, for several routers on one host.",
)
@click.pass_context
def main(ctx: click.Context, local_name: str | None) -> None:
    """An event-driven job router for HTCondor. It reads HTCondor's own configuration."""
    ctx.obj = local_name
