"""Strike a throw-away pool with random faults, and check evrouter's guarantees."""

import argparse
import os
import random
import shutil
import sys
import tempfile
import time

from rich.progress import Progress

from tests.faults import faults
from tests.faults.chaos import CONFIG, Chaos
from tests.harness import Pool, PoolError, Router, find_condor

# Between the second and the last fifth of a soak.
_MOST_GROWTH = 1.15


def mix(chaos, jobs, fault_count, progress):
    submitted = progress.add_task("jobs", total=jobs)
    struck = progress.add_task("faults", total=fault_count)
    for number in range(1, fault_count + 1):
        if count := jobs * number // fault_count - len(chaos.originals):
            chaos.submit(count)
        chaos.strike()
        progress.update(submitted, completed=len(chaos.originals))
        progress.advance(struck)
    return []


def soak(chaos, minutes, progress):
    """One process of the daemon lives through it all."""
    bar, started, samples = progress.add_task("soak", total=minutes * 60), time.monotonic(), []
    while (elapsed := time.monotonic() - started) < minutes * 60:
        chaos.submit(20)
        chaos.strike(faults.AROUND_THE_DAEMON)
        memory = chaos.router.metric("process_resident_memory_bytes") / 2**20
        samples.append((memory, len(os.listdir(f"/proc/{chaos.router.pid}/fd"))))
        progress.update(bar, completed=elapsed)
    fifth, found = len(samples) // 5, []
    for column, what in enumerate(("resident MB", "descriptors")):
        medians = [
            sorted(s[column] for s in samples[n * fifth : (n + 1) * fifth])[fifth // 2]
            for n in range(5)
        ]
        print(f"median {what} in each fifth: {', '.join(f'{each:.0f}' for each in medians)}")
        if medians[-1] > _MOST_GROWTH * medians[1] + 3:
            found.append(f"{what} grew")
    return found


def main():
    parser = argparse.ArgumentParser(prog="make chaos ARGS=", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--soak", type=float, metavar="MINUTES", help="watch for leaks instead")
    options = parser.parse_args()
    print(f"seed {options.seed}", flush=True)
    with Pool(find_condor(), CONFIG) as pool:
        Chaos.configure(pool)
        chaos = Chaos(pool, Router(pool), options.seed)
        try:
            chaos.restart_router()
            with Progress() as progress:
                if options.soak:
                    found = soak(chaos, options.soak, progress)
                else:
                    found = mix(chaos, options.jobs, options.faults, progress)
            found += chaos.settle()
        except PoolError as error:
            found = [f"the run was cut short: {error}"]
        finally:
            if chaos.router.running:
                chaos.router.stop()
        if found:
            kept = tempfile.mkdtemp(prefix="evrouter-chaos-")
            pool.stop()
            for path in (
                *pool.dir.glob("*.log"),
                *pool.dir.glob("log/*Log*"),
                *pool.dir.glob("spool/job_queue.log*"),
            ):
                shutil.copy(path, kept)
            print(*found, f"The logs are in {kept}", sep="\n")
    print(", ".join(f"{name} {count}" for name, count in sorted(chaos.struck.items())))
    print(
        f"{len(chaos.originals)} jobs ({len(chaos.disturbed)} of them stopped by a user),",
        end=" ",
    )
    print(f"{chaos.struck.total()} faults, {len(found)} violations")
    sys.exit(1 if found else 0)


main()
