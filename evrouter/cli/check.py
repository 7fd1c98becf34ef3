"""`evrouter check`."""

from collections.abc import Iterator
from dataclasses import asdict

import click

from evrouter.admin.protocol import ExitCode
from evrouter.cli.output import json_option, print_json, say
from evrouter.config.findings import Finding, error
from evrouter.config.load import activate_bindings, load_config
from evrouter.errors import EvrouterError
from evrouter.state.stored import with_kept_routes


@click.command()
@json_option
@click.pass_context
def check(context: click.Context, as_json: bool) -> None:
    """Find mistakes in the routes, settings, hooks and logs.

    Needs no daemon and changes nothing. Run it as the daemon's account, to test that account's
    access to the logs and the schedd. Exits with 1 on an error, and with 0 on advice alone.
    """
    found = list(dict.fromkeys(_findings(context.obj)))
    notes = [each.message for each in found if each.severity == "note"]
    findings = [each for kind in ("error", "advice") for each in found if each.severity == kind]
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
        elif findings:
            say("No errors, but read the advice above.", fg="yellow", bold=True)
        else:
            say("The configuration is sound.", fg="green", bold=True)
    if errors:
        context.exit(ExitCode.FAILED)


def _findings(local_name: str | None) -> Iterator[Finding]:
    try:
        config = with_kept_routes(load_config(local_name))
        activate_bindings(config)
        # Only now: the bindings read the configuration when imported, and exit if it is broken.
        from evrouter.daemon import preflight

        yield from preflight.check(config)
    except EvrouterError as failure:
        yield error(None, "the configuration", str(failure))
