"""Run benchmarks, alone on the machine: python -m tests.bench [--out DIR] [WORKLOAD...]"""

import argparse
import itertools
import statistics
import time
from collections import defaultdict
from pathlib import Path

from tests.bench import against_stock, python_hooks, real_loads, report, wide
from tests.bench.site import EVROUTER, STOCK, STOCK_DEFAULT

# Each workload, and what it runs with beside evrouter. None is no router at all.
COMPARED = {
    against_stock.lone: (STOCK,),
    against_stock.burst: (STOCK,),
    against_stock.clusters: (STOCK,),
    against_stock.hooked: (STOCK,),
    python_hooks.python_translate: (STOCK,),
    python_hooks.python_update: (),
    against_stock.whole_life: (None, STOCK),
    against_stock.usage: (STOCK,),
    against_stock.mass_hold: (STOCK,),
    against_stock.at_rest: (STOCK,),
    real_loads.clock_routes: (STOCK_DEFAULT,),
    real_loads.clock_constraint: (STOCK_DEFAULT,),
    real_loads.costly_user: (STOCK_DEFAULT,),
    real_loads.patterns: (STOCK,),
    real_loads.late_materialization: (STOCK,),
    real_loads.beside_burst: (),
    wide.scaling: (),
}


def timed(title, workload, *arguments):
    print(f"{title} ...", end=" ", flush=True)
    started = time.monotonic()
    figures = workload(*arguments)
    shown = "; ".join(f"{name} {report.number(value)}" for name, value in figures.items())
    print(f"{shown} ({time.monotonic() - started:.0f} s)", flush=True)
    return figures


def main():
    names = [workload.__name__ for workload in (*COMPARED, *wide.WORKLOADS)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"wide, or any of: {' '.join(names)}")
    parser.add_argument("--out", type=Path, default=Path("bench-results"))
    parser.add_argument("--runs", type=int, default=1, help="report the median of so many")
    parser.add_argument("--alone", action="store_true", help="without the stock router or a report")
    options = parser.parse_args()
    if unknown := set(options.workloads) - {"wide", *names}:
        parser.error(f"no such workload: {unknown.pop()}")
    chosen = options.workloads or [workload.__name__ for workload in COMPARED]
    runs, results, ours = defaultdict(list), defaultdict(dict), {}
    for _, (workload, others) in itertools.product(range(options.runs), COMPARED.items()):
        routers = [EVROUTER] if options.alone else [*others, EVROUTER]
        for router in routers if workload.__name__ in chosen else ():
            title = f"{workload.__name__}, {router or 'no router'}"
            for name, value in timed(title, workload, router).items():
                runs[name, router].append(value)
                results[name][router] = statistics.median(runs[name, router])
    for workload in wide.WORKLOADS:
        if workload.__name__ in chosen or "wide" in chosen:
            ours |= timed(workload.__name__, workload)

    if options.alone:
        return
    options.out.mkdir(exist_ok=True)
    parts = [report.machine()]
    if results:
        parts.append(report.table(results))
        report.plot(results, options.out / "speed.png")
    if ours:
        rows = "".join(f"\n| {name} | {report.number(value)} |" for name, value in ours.items())
        parts.append(f"| Workload | evrouter |\n|---|---|{rows}")
    (options.out / "results.md").write_text("\n\n".join(parts) + "\n")
    print("", *parts, f"Written to {options.out}", sep="\n\n")


main()
