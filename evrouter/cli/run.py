"""`evrouter run`."""

import signal

import click

from evrouter.config.load import activate_bindings, load_config
from evrouter.daemon import master


@click.command()
@click.option("--dry-run", is_flag=True, help="Say what would be routed. Change nothing.")
@click.option("--verbose", "-v", is_flag=True, help="Also log adopted pairs and quiet hooks.")
@click.option("--json", "as_json", is_flag=True, help="Log one JSON object a line.")
@click.pass_obj
def run(local_name: str | None, dry_run: bool, verbose: bool, as_json: bool) -> None:
    """Route jobs, in the foreground, until SIGTERM. condor_reconfig or SIGHUP reloads."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # condor_master blocks them all
    if under_master := master.is_parent():
        master.drop_inheritance()
    config = load_config(local_name)
    daemon_log = master.DaemonLog(config) if under_master else None
    activate_bindings(config)
    # Only now: the bindings read the configuration as they are imported, and exit if it is broken.
    from evrouter.daemon.main import main

    main(config, daemon_log, dry=dry_run, verbose=verbose, as_json=as_json)
