"""The table and the plot."""

import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from tests.bench.site import EVROUTER, STOCK, STOCK_DEFAULT


class Row(NamedTuple):
    title: str
    unit: str
    target: float  # how many times better than stock
    against: str = STOCK

    def ratio(self, figures):
        ours, theirs = figures[EVROUTER], figures[self.against]
        return ours / theirs if self.unit == "jobs/s" else theirs / ours


_CPU = "% of a core"
ROWS = {
    "lone": Row("Lone job, submit to copy, median", "ms", 80),
    "burst": Row("5,000 jobs in two clusters, released at once", "jobs/s", 25),
    "clusters": Row("600 one-job clusters, released at once", "jobs/s", 6),
    "hooked": Row("The same with `sed` as the translate hook", "jobs/s", 12),
    "python_translate": Row("2,000 jobs, a long-lived hook that uses `classad2`", "jobs/s", 50),
    "whole_life": Row("1,000 jobs, submit to empty queue", "jobs/s", 2.5),
    "usage_cpu": Row("3,000 pairs with new usage: the router's CPU", "s", 1),
    "usage_schedd": Row("The same: the schedd's CPU", "s", 2),
    "mass_hold": Row("500 copies held, in 100,000 jobs: the schedd's CPU", "s", 1),
    "rest_cpu": Row("100,000 unroutable jobs: CPU at rest", _CPU, 30),
    "arriving": Row("The same with 5 new jobs a second: median latency", "ms", 60),
    "memory": Row("The same: memory (PSS), with workers alive", "MB", 1),
    "schedd_cpu": Row("The same: the schedd's CPU", _CPU, 0.5),
    "clock_routes": Row("Eight routes on the clock, 30,000 jobs: CPU", _CPU, 2, STOCK_DEFAULT),
    "clock_constraint": Row(
        "The clock in the constraint, 24,000 jobs: CPU", _CPU, 2, STOCK_DEFAULT
    ),
    "costly_cpu": Row("200 jobs with a 150 KB list, on the clock: CPU", _CPU, 2, STOCK_DEFAULT),
    "patterns": Row("24,000 jobs edited in place by eight patterns: CPU", "s", 2),
    "materialization": Row("Late materialization, 5 jobs a second: CPU", _CPU, 2),
}
# Of evrouter alone, each with the most that it may be.
LIMITS = {
    "beside_costly": ("Another user's lone job beside the 150 KB lists, worst of 10, ms", 250),
    "beside_burst": ("Another user's lone job beside a burst of 20,000, worst of 10, ms", 250),
    "update_period": ("10,000 pairs, a long-lived update hook: seconds between runs", 10),
    "update_cpu": ("The same: CPU, % of a core", 100),
    "scaling": ("100,000 pairs routed and linked, as a multiple of the time for 10,000", 12),
}


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def machine():
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = (
        cpuinfo.partition("model name")[2].partition("\n")[0].strip("\t: ") or platform.machine()
    )
    software = f"Python {platform.python_version()}, HTCondor bindings {version('htcondor')}"
    return f"{os.cpu_count()} cores ({model}), {software}"


def table(results):
    lines = [f"| Workload | {STOCK_DEFAULT} | {STOCK} | {EVROUTER} | Times better | Target |"]
    lines.append("|---" * 6 + "|")
    for name, row in ROWS.items():
        if figures := results.get(name):
            alone = f" ({number(figures[None])} with no router)" if None in figures else ""
            cells = [
                number(figures[r]) if r in figures else "" for r in (STOCK_DEFAULT, STOCK, EVROUTER)
            ]
            met = "" if row.ratio(figures) >= row.target else ", missed"
            cells += [number(row.ratio(figures)), f"{row.target:g}{met}"]
            lines.append(f"| {row.title}, {row.unit}{alone} | {' | '.join(cells)} |")
    for name, (title, most) in LIMITS.items():
        if figures := results.get(name):
            met = "" if figures[EVROUTER] <= most else ", missed"
            lines.append(f"| {title} | | | {number(figures[EVROUTER])} | | at most {most}{met} |")
    return "\n".join(lines)


def plot(results, path):
    rows = [(row, row.ratio(results[name])) for name, row in ROWS.items() if name in results][::-1]
    figure = Figure(figsize=(9, 1.2 + 0.4 * len(rows)), layout="constrained")
    axes = figure.subplots()
    titles, ratios = (
        [f"{row.title}: {number(ratio)}x" for row, ratio in rows],
        [ratio for _, ratio in rows],
    )
    axes.barh(titles, ratios, color="#3b7dd8", log=True, height=0.6)
    axes.scatter(
        [row.target for row, _ in rows], titles, marker="|", s=300, c="black", label="target"
    )
    axes.axvline(1, color="grey", linewidth=1)
    axes.set(
        xlabel="times better than stock",
        xlim=(0.3, 3 * max(ratios)),
    )
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)
