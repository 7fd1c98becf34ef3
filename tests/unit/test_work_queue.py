"""Owners, sweeps and waiting jobs all get their turn at the loop."""

import asyncio
import itertools

from evrouter.classad.job import JobId
from evrouter.engine.work_queue import WorkQueue
from evrouter.queue.store import JobStore


async def looked_at(work, first, most):
    order = []
    task = asyncio.create_task(work.run(first, order.append))
    while len(order) < most:
        await asyncio.sleep(0)
    task.cancel()
    return order[:most]


def queue_of(**clusters):
    store, numbers = JobStore(), itertools.count(1)
    for owner, count in clusters.items():
        for number in itertools.islice(numbers, count):
            store.update_cluster(number, f'Owner "{owner}"\n')
            store.update(JobId(number, 0), "")
    return WorkQueue(store), list(store.jobs())


async def test_a_lone_job_does_not_wait_for_another_owners_many_clusters():
    work, jobs = queue_of(ann=500, bob=1)
    for job in jobs:
        work.mark(job)
    assert jobs[-1] in await looked_at(work, lambda: None, 2)


async def test_a_sweep_ends_whatever_else_keeps_coming():
    work, jobs = queue_of(ann=50)
    waiting = JobId(999, 0)

    def first():
        work.mark(jobs[0])
        work.sweep()
        return waiting

    assert set(jobs) <= set(await looked_at(work, first, 50 * 50))
    assert work.backlog_seconds > 0
