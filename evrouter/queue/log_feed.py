"""Keep the store equal to a schedd's `job_queue.log`, at no cost to the schedd."""

from evrouter.classad.job import JobId
from evrouter.concurrency import paced
from evrouter.queue import queue_log
from evrouter.queue.store import JobStore, Listener
from evrouter.queue.tail import NewFile, Tail

_CLUSTER = "-1"


class LogFeed:
    def __init__(self, tail: Tail, store: JobStore) -> None:
        self.tail, self._store = tail, store
        self._parser = queue_log.QueueLogParser()

    async def read(self, listener: Listener) -> bool:
        """Catch up. Returns whether the file was read from its start, as after a compaction."""
        # A new file is loaded on the side, so that nobody sees a half-read queue.
        fresh: JobStore | None = None
        async for piece in self.tail.read():
            if isinstance(piece, NewFile):
                self._parser, fresh = queue_log.QueueLogParser(), JobStore()
            else:
                changes = self._parser.feed(piece)
                await _apply(changes, fresh or self._store, Listener() if fresh else listener)
        if fresh:
            await self._store.become(fresh, listener)
        return fresh is not None


async def _apply(committed: queue_log.Changes, store: JobStore, listener: Listener) -> None:
    ended_clusters = []
    async for key, lines in paced(_clusters_first(committed)):
        cluster_text, _, proc = key.partition(".")
        if not cluster_text.isdecimal():
            continue
        if not (cluster := int(cluster_text)):
            store.update_user(key, lines)
        elif proc == _CLUSTER and lines is None:
            ended_clusters.append(cluster)
        elif proc == _CLUSTER and lines is not None:
            store.update_cluster(cluster, lines)
            async for job in paced(store.procs_of(cluster)):
                listener.changed(job)
        elif proc.isdecimal() and lines is None:
            store.remove(JobId(cluster, int(proc)), listener)
        elif proc.isdecimal() and lines is not None:
            job = JobId(cluster, int(proc))
            store.update(job, lines)
            listener.changed(job)
    # Last, so that the jobs that leave with a cluster are seen whole.
    for cluster in ended_clusters:
        store.remove_cluster(cluster)


def _clusters_first(committed: queue_log.Changes) -> list[tuple[str, str | None]]:
    """A job's ad is not complete without its cluster's."""
    return sorted(committed.items(), key=lambda change: not change[0].endswith(_CLUSTER))
