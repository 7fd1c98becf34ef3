"""Job ads in memory, packed so that a queue of 100,000 stays small.

As in the schedd, a job holds only what differs from its cluster. Each is one string with a line
`Name value` for an attribute, or a line `Name` where a job has deleted one of its cluster's.
"""

import re
import sys
from collections.abc import Iterator
from functools import lru_cache

from evrouter.classad.ad import Ad
from evrouter.classad.job import JobId
from evrouter.concurrency import paced

_OWNER = re.compile(r'\nOwner "([^"\n]*)"', re.IGNORECASE)


class Listener:
    """Is told of each change to a store. This one does nothing."""

    def reads(self, lines: str, job: JobId | None) -> bool:
        """Whether it must be told of these lines, of a job or else of a cluster."""
        return False

    def changed(self, job: JobId) -> None: ...

    def left(self, job: JobId, last_ad: Ad) -> None: ...

    async def reloaded(self) -> None:
        """Any job may have changed without notice."""


class _Cluster:
    __slots__ = ("owner", "packed", "procs")

    def __init__(self) -> None:
        self.packed = self.owner = ""
        self.procs: dict[int, str] = {}


class JobStore:
    def __init__(self) -> None:
        self._clusters: dict[int, _Cluster] = {}
        self._user_records: dict[str, Ad] = {}  # by the log's key
        self.os_users: dict[str, str] = {}  # by `User`

    def get(self, job: JobId) -> Ad | None:
        """A new Ad, which the caller may change."""
        cluster = self._clusters.get(job.cluster)
        packed = cluster.procs.get(job.proc) if cluster else None
        if cluster is None or packed is None:
            return None
        entries = _unpack(packed, _unpack_cluster(cluster.packed).copy())
        return Ad(entries, len(packed) + len(cluster.packed))

    def __contains__(self, job: JobId) -> bool:
        cluster = self._clusters.get(job.cluster)
        return cluster is not None and job.proc in cluster.procs

    def has(self, job: JobId, name: str) -> bool:
        """False if the job surely lacks the attribute. Much quicker than `get`."""
        cluster, key = self._clusters.get(job.cluster), name.lower()
        if cluster is None:
            return False
        own = cluster.procs.get(job.proc, "")
        return key in _unpack_cluster(cluster.packed) or f"{key} " in own.lower()

    def owner_of(self, job: JobId) -> str:
        """Only to tell owners apart. Empty for a job that has left."""
        cluster = self._clusters.get(job.cluster)
        if cluster and not cluster.owner:
            found = _OWNER.search(f"\n{cluster.packed}{cluster.procs.get(job.proc)}")
            cluster.owner = sys.intern(found[1]) if found else ""
        return cluster.owner if cluster else ""

    def restate(self, key: JobId, lines: str) -> str:
        """Replace all of a job's own lines, or with the proc -1, its cluster's.

        Returns the names whose values have changed by that, one a line.
        """
        cluster = self._cluster(key.cluster)
        if key.proc < 0:
            before, after = _unpack(cluster.packed, {}), _unpack(lines, {})
            cluster.packed = _pack(after) if before != after else cluster.packed
        else:
            before = (self.get(key) or Ad()).entries
            cluster.procs[key.proc] = ""
            self.update(key, lines)
            after = (self.get(key) or Ad()).entries
        changed = () if before == after else before.items() ^ after.items()
        return "\n".join(name for name, _ in changed)

    def clusters(self) -> list[int]:
        return list(self._clusters)

    def jobs(self) -> Iterator[JobId]:
        """The store may change between two items."""
        for number, cluster in list(self._clusters.items()):
            for proc in list(cluster.procs):
                yield JobId(number, proc)

    def procs_of(self, cluster: int) -> list[JobId]:
        found = self._clusters.get(cluster)
        return [JobId(cluster, proc) for proc in found.procs] if found else []

    def update_user(self, key: str, lines: str | None) -> None:
        record = self._user_records.pop(key, Ad())
        self.os_users.pop(record.string("User") or "", None)
        if lines is not None:
            self._user_records[key] = record
            _unpack(lines, record.entries)
            if (user := record.string("User")) and (account := record.string("OsUser")):
                self.os_users[user] = account

    def update_cluster(self, number: int, lines: str) -> None:
        cluster = self._cluster(number)
        cluster.packed = _pack(_unpack(lines, _unpack(cluster.packed, {})))

    def update(self, job: JobId, lines: str) -> None:
        cluster = self._cluster(job.cluster)
        latest = {
            line.partition(" ")[0].lower(): line
            for line in (cluster.procs.get(job.proc, "") + lines).split("\n")
        }
        inherited = _unpack_cluster(cluster.packed)
        kept = [line for key, line in latest.items() if " " in line or key in inherited]
        cluster.procs[job.proc] = "\n".join(kept) + "\n"

    def replace(self, job: JobId, packed: str) -> bool:
        """Set a whole ad that has no cluster. Returns whether it differs from the one before."""
        procs = self._cluster(job.cluster).procs
        changed = procs.get(job.proc) != packed
        procs[job.proc] = packed
        return changed

    async def become(self, fresh: "JobStore", listener: Listener) -> None:
        """Take over another store's jobs in one step."""
        self.__dict__, fresh.__dict__ = fresh.__dict__, self.__dict__
        async for job in paced(fresh.jobs()):
            if job not in self and (last_ad := fresh.get(job)):
                listener.left(job, last_ad)

    def remove(self, job: JobId, listener: Listener) -> None:
        if (last_ad := self.get(job)) is not None:
            cluster = self._clusters[job.cluster]
            del cluster.procs[job.proc]
            # A late-materializing cluster outlives its jobs, so its attributes must stay.
            if not cluster.procs and not cluster.packed:
                del self._clusters[job.cluster]
            listener.left(job, last_ad)

    def remove_cluster(self, number: int) -> None:
        self._clusters.pop(number, None)

    def _cluster(self, number: int) -> _Cluster:
        if number not in self._clusters:
            self._clusters[number] = _Cluster()
        return self._clusters[number]


def _unpack(packed: str, entries: dict[str, tuple[str, str]]) -> dict[str, tuple[str, str]]:
    for line in packed.split("\n"):
        name, _, value = line.partition(" ")
        if value:
            entries[name.lower()] = (name, value)
        elif name:
            entries.pop(name.lower(), None)
    return entries


def _pack(entries: dict[str, tuple[str, str]]) -> str:
    return "".join([f"{name} {value}\n" for name, value in entries.values()])


@lru_cache(maxsize=256)
def _unpack_cluster(packed: str) -> dict[str, tuple[str, str]]:
    return _unpack(packed, {})
