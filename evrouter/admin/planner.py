"""What `evrouter plan` needs: the jobs, the routes' usage, and the forecast. It only reads."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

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
from evrouter.routes.plan import why_not_candidate
from evrouter.schedd.worker.qmgmt import serve_as_daemon
from evrouter.state.stored import Stored
from evrouter.workers.evaluation import start_apart
from evrouter.workers.spawner import Spawner

_JOBS_AT_ONCE = 2500


class Jobs(NamedTuple):
    ids: list[JobId]
    get: Callable[[JobId], Ad | None]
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
    return Jobs(sorted(originals.jobs()), originals.get, limits)


def saved_jobs(ads: Iterable[Ad], settings: Settings) -> Jobs:
    """A job that has finished is taken as it was when it was submitted."""
    jobs, limits = dict[JobId, Ad](), Limits()
    for number, ad in enumerate(ads):
        _count_if_copy(ad, limits, settings)
        if status_of(ad) in (Status.COMPLETED, Status.REMOVED):
            ad = before_claim(ad).with_values({"JobStatus": str(Status.IDLE)})
        job = id_of(ad) if "ClusterId" in ad else JobId(0, number)
        # Files of several schedds can have one id twice.
        jobs[JobId(0, number) if job in jobs else job] = ad
    return Jobs(sorted(jobs), jobs.get, limits)


def forecasts(
    jobs: Jobs, new: Configuration, old: Configuration | None, advance: Callable[[int], None]
) -> tuple[Forecast, Forecast]:
    """Of the new configuration, and the counts alone of the old. They are made side by side."""
    sides = [(new, Forecast.add), *([(old, Forecast.count)] if old else [])]
    totals, limits = (Forecast(), Forecast()), [jobs.limits.copy() for _ in sides]
    for start in range(0, len(jobs.ids), _JOBS_AT_ONCE):
        some = jobs._replace(ids=jobs.ids[start : start + _JOBS_AT_ONCE])
        waits = [
            start_apart(partial(_forecast, some._replace(limits=each), *side))
            for side, each in zip(sides, limits, strict=True)
        ]
        for n, wait in enumerate(waits):
            forecast, limits[n] = wait()
            totals[n].update(forecast)
        advance(len(some.ids))
    return totals


def _forecast(
    jobs: Jobs,
    configuration: Configuration,
    add: Callable[[Forecast, JobId, Ad, Limits, Context], None],
    evaluator: Callable[[], Evaluator],
) -> tuple[Forecast, Limits]:
    forecast, settings = Forecast(), configuration.settings
    for job in jobs.ids:
        if (ad := jobs.get(job)) and not why_not_candidate(ad, settings):
            context = Context(settings, configuration.table, evaluator(), time.time())
            add(forecast, job, ad, jobs.limits, context)
    return forecast, jobs.limits


def _count_if_copy(ad: Ad, limits: Limits, settings: Settings) -> None:
    status = pair_status(Pair(id_of(ad), None, id_of(ad), ad), UNROUTED)
    is_live = status not in (PairStatus.FINISHING, PairStatus.LEAVING)
    if is_live and ad.string(attr.ROUTED_BY) == settings.name:
        limits.count(ad.string(attr.ROUTE_NAME) or "", 1, idle=status in COUNTS_AS_IDLE)
