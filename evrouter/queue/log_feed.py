"""Keep the store equal to a schedd's `job_queue.log`, at no cost to the schedd."""

import asyncio
from collections.abc import Container

from evrouter.classad.job import JobId
from evrouter.concurrency import Tasks, paced
from evrouter.queue import queue_log
from evrouter.queue.queue_log import DamagedLogError, Destroyed
from evrouter.queue.store import JobStore, Listener
from evrouter.queue.tail import CHUNK, NewFile, Tail


class LogFeed:
    def __init__(self, tail: Tail, store: JobStore) -> None:
        self.tail, self.store = tail, store
        self._parser = queue_log.QueueLogParser()
        self._next_header: queue_log.Header | None = None
        self._tasks = Tasks()
        # While a snapshot is compared with the store: what has been logged after it.
        self._later: queue_log.Changes | None = None
        self._applying = asyncio.Lock()
        self._failure: Exception | None = None

    async def read(self, listener: Listener) -> bool:
        """Catch up. Returns whether the store was replaced. Raises OSError and DamagedLogError."""
        fresh: JobStore | None = None  # loaded on the side, so that nobody sees a half-read queue
        async for piece in self.tail.read():
            if isinstance(piece, NewFile):
                self._parser = queue_log.QueueLogParser()
                self._tasks.cancel_all()
                self._later = None
                if not await self._skip_snapshot(listener, may_skip=fresh is None):
                    fresh = JobStore()
                continue
            changes = self._parser.feed(piece)
            async with self._applying:
                if self._later is not None:
                    queue_log.merge(self._later, changes)
                await _apply(changes, fresh or self.store, Listener() if fresh else listener)
        if self._failure:
            raise self._failure
        if fresh:
            await self.store.become(fresh, listener)
        return fresh is not None

    def close(self) -> None:
        self._tasks.cancel_all()
        self.tail.close()

    async def _skip_snapshot(self, listener: Listener, *, may_skip: bool) -> bool:
        """A compacted log starts with the queue as it was, which the store has already.

        So what follows is read first, and the snapshot is compared with the store on the side.
        """
        expected, header = self._next_header, queue_log.header_of(await self.tail.read_at(0, 200))
        self._next_header = header and header._replace(sequence=header.sequence + 1)
        if not may_skip or header is None or header != expected:
            return False
        end = await self.tail.skip_to(queue_log.BEGIN_TRANSACTION)
        self._later = {}
        self._tasks.start(self._compare(end, self._later, listener))
        return True

    async def _compare(self, end: int, later: queue_log.Changes, listener: Listener) -> None:
        store, parser, position = self.store, queue_log.QueueLogParser(), 0
        missing = {number: set[int]() for number in store.clusters()}
        async for job in paced(store.jobs()):
            missing.setdefault(job.cluster, set()).add(job.proc)
        seen, ads = set[str](), queue_log.Changes()
        try:
            while ads or position < end:
                data = await self.tail.read_at(position, min(CHUNK, end - position))
                position = position + len(data) if data else end
                queue_log.merge(ads, parser.feed(data))
                unfinished = dict([ads.popitem()]) if ads and position < end else {}
                async with self._applying:
                    queue_log.merge(ads, {key: later[key] for key in ads if key in later})
                    await _apply(ads, store, listener, whole=ads.keys() - seen)
                seen.update(ads)
                ads = unfinished
        except (OSError, DamagedLogError) as error:
            self._failure = error
            return
        keys = (
            f"{n}.{p}" if p >= 0 else f"0{n}.-1" for n, ps in missing.items() for p in (*ps, -1)
        )
        gone = [key async for key in paced(keys) if key not in seen]
        async with self._applying:
            await _apply({key: Destroyed() for key in gone if key not in later}, store, listener)
        self._later = None


async def _apply(
    committed: queue_log.Changes, store: JobStore, listener: Listener, whole: Container[str] = ()
) -> None:
    """For the keys in `whole`, the lines are the whole ad."""
    ended_clusters = []
    # A job's ad is not complete without its cluster's.
    async for key, lines in paced(sorted(committed.items(), key=lambda c: not c[0].endswith("-1"))):
        if (job := _job_of(key)) is None:
            continue
        is_cluster, is_new = job.proc < 0, job.proc >= 0 and job not in store
        if not job.cluster:
            store.update_user(key, lines if isinstance(lines, str) else None)
            continue
        if isinstance(lines, Destroyed):
            if lines.last_lines and job in store:
                store.update(job, lines.last_lines)
            ended_clusters += [job.cluster] if is_cluster else []
            store.remove(job, listener)
            continue
        if key in whole:
            lines = store.restate(job, lines)
        elif is_cluster:
            store.update_cluster(job.cluster, lines)
        else:
            store.update(job, lines)
        if is_cluster and listener.reads(lines, None):
            async for each in paced(store.procs_of(job.cluster)):
                listener.changed(each)
        elif not is_cluster and (is_new or listener.reads(lines, job)):
            listener.changed(job)
    # Last, so that the jobs that leave with a cluster are seen whole.
    for cluster in ended_clusters:
        store.remove_cluster(cluster)


def _job_of(key: str) -> JobId | None:
    """A cluster has the proc -1, and a user record the cluster 0."""
    cluster, _, proc = key.partition(".")
    is_valid = cluster.isdecimal() and (proc.isdecimal() or proc == "-1")
    return JobId(int(cluster), int(proc)) if is_valid else None
