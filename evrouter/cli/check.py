"""`evrouter check`."""

from dataclasses import asdict

import click

from evrouter.cli.output import json_option, print_json, say
from evrouter.control.protocol import ExitCode


@click.command()
@json_option
@click.pass_context
def check(context: click.Context, as_json: bool) -> None:
    """Find mistakes in the routes, settings, hooks and logs.

    Needs no daemon and changes nothing. Run it as the daemon's account, to test that account's
    access to the logs and the schedd. Exits with 1 on an error, and with 0 on advice alone.
    """
    from evrouter.cli.checks import run_checks

    findings, notes = run_checks(context.obj)
    errors = sum(finding.severity == "error" for finding in findings)
    if as_json:
        print_json({"ok": not errors, "findings": list(map(asdict, findings)), "notes": notes})
    else:
        for finding in findings:
            say(str(finding), fg="red" if finding.severity == "error" else "yellow")
        for note in notes:
            say(f"note: {note}")
        if errors:
            say(f"{errors} {'error' if errors == 1 else 'errors'} found.", fg="red", bold=True)
        else:
            say("The configuration is sound.", fg="green", bold=True)
    if errors:
        context.exit(ExitCode.FAILED)
