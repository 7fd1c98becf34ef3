"""`evrouter pause` and `evrouter resume`."""

import click

from evrouter.admin.protocol import Request
from evrouter.cli.asking import ask, complete_route
from evrouter.cli.output import json_option, print_json, say
from evrouter.errors import EvrouterError


@click.command()
@click.argument("route", shell_complete=complete_route)
@json_option
@click.pass_obj
def pause(local_name: str | None, route: str, as_json: bool) -> None:
    """Send no more jobs to a route, even after a restart.

    Its pairs go on, and a job that also matches another route goes there.
    """
    _change(local_name, Request("pause", route=route), as_json)


@click.command()
@click.argument("route", shell_complete=complete_route)
@json_option
@click.pass_obj
def resume(local_name: str | None, route: str, as_json: bool) -> None:
    """Let a paused route take jobs again."""
    _change(local_name, Request("resume", route=route), as_json)


def _change(local_name: str | None, request: Request, as_json: bool) -> None:
    report = ask(local_name, request, as_json)
    if as_json:
        print_json(report)
    elif report["paused"]:
        say(f"Route {report['route']} {'is' if report['changed'] else 'was already'} paused.")
    else:
        say(f"Route {report['route']} {'is resumed' if report['changed'] else 'was not paused'}.")
    if report["not_saved"]:
        raise EvrouterError(f"that holds only until a restart: {report['not_saved']}")
