"""Run benchmarks, alone on the machine: python -m tests.bench [--out DIR] [WORKLOAD...]"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

from tests.bench import against_stock, report, wide
from tests.bench.site import EVROUTER, STOCK, STOCK_DEFAULT

COMPARED = {
    against_stock.lone: (STOCK_DEFAULT,),
    against_stock.burst: (),
    against_stock.clusters: (),
    against_stock.hooked: (),
    against_stock.whole_life: (None,),
    against_stock.usage: (),
    against_stock.mass_hold: (),
    against_stock.large_queue: (STOCK_DEFAULT,),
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
    options = parser.parse_args()
    if unknown := set(options.workloads) - {"wide", *names}:
        parser.error(f"no such workload: {unknown.pop()}")
    chosen = options.workloads or [workload.__name__ for workload in (*COMPARED, wide.scaling)]

    results, ours = defaultdict(dict), {}
    for workload, others in COMPARED.items():
        for router in (*others, STOCK, EVROUTER) if workload.__name__ in chosen else ():
            title = f"{workload.__name__}, {router or 'no router'}"
            for name, value in timed(title, workload, router).items():
                results[name][router] = value
    for workload in wide.WORKLOADS:
        if workload.__name__ in chosen or "wide" in chosen:
            ours |= timed(workload.__name__, workload)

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
