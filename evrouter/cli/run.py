"""`evrouter run`."""

import click

from evrouter.config.load import activate_bindings, load_config


@click.command()
@click.option("--dry-run", is_flag=True, help="Say what would be routed. Change nothing.")
@click.option("--verbose", "-v", is_flag=True, help="Also log adopted pairs and quiet hooks.")
@click.option("--json", "as_json", is_flag=True, help="Log one JSON object a line.")
@click.pass_obj
def run(local_name: str | None, dry_run: bool, verbose: bool, as_json: bool) -> None:
    """Route jobs, in the foreground, until SIGTERM. SIGHUP reloads the configuration."""
    config = load_config(local_name)
    activate_bindings(local_name, config)
    # Only now: the bindings read the configuration as they are imported, and exit if it is broken.
    from evrouter.daemon.main import main

    main(config, dry=dry_run, verbose=verbose, as_json=as_json)
