"""Which copies may share a cluster, which is several times quicker for a schedd to take.

The stock router gives each copy its own. Sharing must change nothing that a job can notice.
"""

import re
from collections.abc import Sequence

from evrouter.classad.edit import NewCopy, Values
from evrouter.classad.job import JobId

# A schedd keeps these in the cluster's ad, or works them out once for the whole cluster.
_ONE_FOR_ALL = ("jobuniverse", "jobsetname", "owner", "projectname", "x509userproxy")
# With these, the cluster is what shares files, or what runs as one job.
_NEVER_SHARED = frozenset({"commoninputfiles", "commoninputcatalogs", "wantparallelscheduling"})
_PARALLEL_UNIVERSE = "11"
_READS_ITS_ID = re.compile("clusterid|procid")
_OF_THE_JOB = ("ProcId", "JobStatus")


class Cluster:
    """It has the values of its first copy, and each job has those that differ."""

    def __init__(self, number: int, first: NewCopy) -> None:
        self.number, self._first = number, first
        # Short names first, as the stock router does: a schedd that rounds X overwrites X_RAW.
        values = sorted(first.ad.items(), key=lambda entry: len(entry[0]))
        self.values: Values = dict(values, ClusterId=str(number))
        for name in _OF_THE_JOB:
            self.values.pop(first.ad.entries.get(name.lower(), (name,))[0], None)
        self._is_shared = (
            first.cluster_key is not None
            and first.ad.get("JobUniverse") != _PARALLEL_UNIVERSE
            and _NEVER_SHARED.isdisjoint(first.ad.entries)
            and not _reads_its_id(self.values)
        )

    def admits(self, copy: NewCopy) -> bool:
        ours, theirs = self._first.ad.entries, copy.ad.entries
        alike = (*_ONE_FOR_ALL, "iwd") if "x509userproxy" in ours else _ONE_FOR_ALL
        return (
            self._is_shared
            and copy.cluster_key == self._first.cluster_key
            and ours.keys() == theirs.keys()
            and all(ours.get(name) == theirs.get(name) for name in alike)
            and not _reads_its_id(self._differences(copy))
        )

    def values_of(self, job: JobId, copy: NewCopy) -> Values:
        own = {"ProcId": str(job.proc), "JobStatus": copy.ad.get("JobStatus")}
        return self._differences(copy) | own

    def _differences(self, copy: NewCopy) -> Values:
        shared, own = self._first.ad.entries, copy.ad.entries
        keys = [key for key, entry in own.items() if entry != shared[key]]
        return dict(
            [own[each] for key in sorted(keys) for each in (key, f"{key}_raw") if each in own]
        )


def in_cluster_order(copies: Sequence[NewCopy]) -> list[int]:
    """Their positions, so that one user's copies, and those that may share, are together."""
    return sorted(range(len(copies)), key=lambda n: (copies[n].user, copies[n].cluster_key or ()))


def _reads_its_id(values: Values) -> bool:
    """Under the stock router ClusterId is unique and ProcId is 0, which a job may rely on."""
    return _READS_ITS_ID.search(" ".join(filter(None, values.values())).lower()) is not None
