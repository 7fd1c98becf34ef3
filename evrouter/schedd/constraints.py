"""Constraints that select jobs by id. Nothing but numbers goes into them."""

from collections.abc import Iterable, Sequence

from evrouter.ads.job import JobId


def any_of(jobs: Iterable[JobId]) -> str:
    """A binary search over runs of ids, since the schedd tries it on every job in its queue."""
    runs: list[tuple[JobId, int]] = []
    for job in sorted(set(jobs)):
        if runs and job == (runs[-1][0].cluster, runs[-1][1] + 1):
            runs[-1] = (runs[-1][0], job.proc)
        else:
            runs.append((job, job.proc))
    return _search(runs) if runs else "false"


def _search(runs: Sequence[tuple[JobId, int]]) -> str:
    middle = len(runs) // 2
    (cluster, first), last = runs[middle]
    if middle == 0:
        return f"(ClusterId == {cluster} && ProcId >= {first} && ProcId <= {last})"
    before = f"ClusterId < {cluster}"
    if runs[middle - 1][0].cluster == cluster:
        before += f" || ClusterId == {cluster} && ProcId < {first}"
    return f"(({before}) ? {_search(runs[:middle])} : {_search(runs[middle:])})"
