"""Runs the demo, and stops everything that it started however it ends."""

import shutil
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

from rich.console import Console
from rich.table import Table

from tests.demo import slip
from tests.harness import Pool, PoolError, Router, find_condor, wait_until

_HERE = Path(__file__).parent
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_JOB = """
executable = /bin/sleep
arguments = 2
log = jobs.log
MY.HookKeyword = "{keyword}"
queue request_memory in 128, 4096
"""

console = Console(highlight=False, markup=False, soft_wrap=True)


def main() -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        with ExitStack() as stack:
            try:
                route_jobs(stack)
                undo_a_slip(stack)
            finally:
                # A second Ctrl-C must not leave daemons behind.
                for number in _STOP_SIGNALS:
                    signal.signal(number, signal.SIG_IGN)
        console.print("\nevrouter and the pool have stopped.")
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. evrouter and the pool have stopped.")
    except (PoolError, TimeoutError) as error:
        sys.exit(f"The demo failed: {error}")


def route_jobs(stack: ExitStack) -> None:
    heading("Starting a throw-away HTCondor pool on 127.0.0.1")
    config = (_HERE / "demo.conf").read_text()
    pool = stack.enter_context(Pool(find_condor(), config, startds=2))
    console.print(pool.run("condor_version").stdout.splitlines()[0].strip("$ "))
    console.print(f"Its configuration, until the demo ends: {pool.env['CONDOR_CONFIG']}")
    # The jobs' owner may be unable to read the checkout.
    for hook in (_HERE.parents[1] / "deploy/hooks").iterdir():
        Path(shutil.copy(hook, pool.dir / "scripts")).chmod(0o755)

    heading("Starting evrouter, and submitting two jobs each with the keywords STEADY and FLAKY")
    router = start_router(stack, pool)
    jobs = [job for name in ("STEADY", "FLAKY") for job in pool.submit(_JOB.format(keyword=name))]
    follow_log(router, jobs)

    heading("The finished jobs, from condor_history")
    show_jobs(pool, jobs)
    heading(f"Hook metrics, from http://{router.address}/metrics")
    show_hook_metrics(router)


def undo_a_slip(stack: ExitStack) -> None:
    heading("A slip in a route, from plan to undo, on a second pool with 3,000 idle jobs")
    pool = stack.enter_context(Pool(find_condor()))
    console.print(f"Its configuration, until the demo ends: {pool.env['CONDOR_CONFIG']}")
    slip.fill(pool)
    for title, commands, output in slip.walk_through(start_router(stack, pool)):
        heading(title)
        console.print(commands, style="cyan", end="")
        console.print(output, end="")


def start_router(stack: ExitStack, pool: Pool) -> Router:
    router = Router(pool)
    stack.callback(lambda: router.running and router.stop())
    router.start()
    return router


def heading(text: str) -> None:
    console.print(f"\n{text}", style="bold")


def follow_log(router: Router, jobs: list[str]) -> None:
    """Show evrouter's log until the jobs have left the queue."""
    with router.log_path.open(errors="replace") as log:

        def all_finished() -> bool:
            finished = all(router.pool.history(job) for job in jobs)
            console.print(log.read(), end="")
            if not router.running:
                raise PoolError("evrouter has exited")
            return finished

        wait_until(all_finished, 60)


def show_jobs(pool: Pool, jobs: list[str]) -> None:
    attributes = ("HookKeyword", "RequestMemory", "RanOn", "ExitCode")
    table = Table("Job", *attributes, box=None)
    for job in jobs:
        ad = pool.history(job) or {}
        table.add_row(job, *(str(ad.get(name, "")) for name in attributes))
    console.print(table)


def show_hook_metrics(router: Router) -> None:
    for line in router.get("/metrics").text.splitlines():
        if line.startswith("evrouter_hook_") and "_bucket{" not in line and line[-4:] != " 0.0":
            console.print(line)


if __name__ == "__main__":
    main()
