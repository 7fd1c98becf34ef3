"""The command group. Each command is imported only when it is used, so that all start quickly."""

import importlib

import click

from evrouter.errors import EvrouterError

_COMMANDS = ("run", "explain", "convert")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(
            importlib.import_module(f"evrouter.cli.{cmd_name}"), cmd_name
        )
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except EvrouterError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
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
