"""What `evrouter plan` needs: the jobs, the routes' usage, and the forecast. It only reads."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.job import JobId, Status, id_of, status_of
from evrouter.config.settings import Settings
from evrouter.engine.parts import Parts
from evrouter.lifecycle.pair import COUNTS_AS_IDLE, Pair, PairStatus, pair_status
from evrouter.lifecycle.states import UNROUTED
from evrouter.routes.configuration import Configuration, Context
from evrouter.routes.final_ad import before_claim
from evrouter.routes.forecast import Forecast
from evrouter.routes.limits import Limits
from evrouter.schedd.worker.qmgmt import serve_as_daemon
from evrouter.state.stored import Stored
from evrouter.workers.evaluation import start_apart
from evrouter.workers.spawner import Spawner

Item = TypeVar("Item")

_JOBS_AT_ONCE = 2500


# Some of the jobs. It is called where they are worked on, so that their ads are made only there.
Batch = Callable[[], Iterable[tuple[JobId, Ad | None]]]


class Jobs(NamedTuple):
    batches: Iterator[Batch]
    total: int | None  # None if it shows only at the end
    limits: Limits  # with the pairs that there are, and the pauses


def live_jobs(configuration: Configuration) -> Jobs:
    """Raises EvrouterError if a schedd does not answer."""

    async def load(spawner: Spawner) -> Parts:
        parts = Parts(configuration, spawner, Stored(configuration, read_only=True), read_only=True)
        serving = asyncio.create_task(spawner.run())
        for mirror in parts.queues.mirrors:
            await mirror.link.barrier()
            await mirror.load()
        serving.cancel()
        return parts

    with contextlib.closing(Spawner(serve_as_daemon)) as spawner:
        parts = asyncio.run(load(spawner))
    originals, copies, limits = parts.pairs.originals, parts.pairs.copies, parts.capacity.limits
    for job in copies.jobs():
        if copies.has(job, attr.ROUTED_BY):
            _count_if_copy(copies.get(job) or Ad(), limits, configuration.settings)

    def ads_of(jobs: list[JobId]) -> Iterator[tuple[JobId, Ad | None]]:
        return zip(jobs, map(originals.get, jobs), strict=True)

    ids = sorted(originals.jobs())
    return Jobs((partial(ads_of, some) for some in _in_batches(ids)), len(ids), limits)


def saved_jobs(ads: Iterable[Ad]) -> Jobs:
    """Every route starts empty. A job that has finished is taken as it was when submitted."""

    def as_submitted(some: list[Ad]) -> Iterator[tuple[JobId, Ad]]:
        for ad in some:
            if status_of(ad) in (Status.COMPLETED, Status.REMOVED):
                ad = before_claim(ad).with_values({"JobStatus": str(Status.IDLE)})
                ad.discard(attr.EDITED_BY)
            yield id_of(ad), ad

    return Jobs((partial(as_submitted, some) for some in _in_batches(ads)), None, Limits())


def forecasts(
    jobs: Jobs, new: Configuration, old: Configuration | None, advance: Callable[[int], None]
) -> tuple[Forecast, Forecast]:
    """Of the new configuration and of the old. They are made side by side."""
    sides = [new, *([old] if old else [])]
    totals, limits = (Forecast(), Forecast()), [jobs.limits.copy() for _ in sides]
    batch = next(jobs.batches, None)
    while batch:
        waits = [
            start_apart(partial(_forecast, batch, each, side))
            for side, each in zip(sides, limits, strict=True)
        ]
        batch, before = next(jobs.batches, None), totals[0].jobs  # a file is read meanwhile
        for n, wait in enumerate(waits):
            forecast, limits[n] = wait()
            totals[n].update(forecast)
        advance(totals[0].jobs - before)
    return totals


def _in_batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    rest = iter(items)
    while batch := list(itertools.islice(rest, _JOBS_AT_ONCE)):
        yield batch


def _forecast(
    batch: Batch,
    limits: Limits,
    configuration: Configuration,
    evaluator: Callable[[], Evaluator],
) -> tuple[Forecast, Limits]:
    forecast, settings = Forecast(), configuration.settings
    for job, ad in batch():
        if ad:
            context = Context(settings, configuration.table, evaluator(), time.time())
            forecast.add(job, ad, limits, context)
    return forecast, limits


def _count_if_copy(ad: Ad, limits: Limits, settings: Settings) -> None:
    status = pair_status(Pair(id_of(ad), None, id_of(ad), ad), UNROUTED)
    is_live = status not in (PairStatus.FINISHING, PairStatus.LEAVING)
    if is_live and ad.string(attr.ROUTED_BY) == settings.name:
        limits.count(ad.string(attr.ROUTE_NAME) or "", 1, idle=status in COUNTS_AS_IDLE)
