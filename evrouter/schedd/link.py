"""One schedd: whether it can be reached, and the calls made to it as the daemon."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from evrouter.ads.job import JobId
from evrouter.concurrency.batcher import Batcher, shared
from evrouter.config.schedds import ScheddSettings
from evrouter.errors import ConfigError, EvrouterError
from evrouter.processes.accounts import Account
from evrouter.schedd import calls
from evrouter.schedd.workers import CallError, Workers

Result = TypeVar("Result")
log = logging.getLogger(__name__)

# A call that scans the whole queue is followed by a rest this many times as long.
SCAN_REST = 4
_DOUBT_AFTER, _PROBE_TIMEOUT = 5, 25
# Of a removal: its reason, whether it is forced, and its condition.
_Manner = tuple[str, bool, str | None]


class UnreachableError(EvrouterError):
    """The schedd is down or has moved. That is no job's fault."""


class ScheddLink:
    def __init__(self, settings: ScheddSettings, workers: Workers, *, read_only: bool) -> None:
        self.settings, self._workers, self.read_only = settings, workers, read_only
        self._address: calls.Address | None = None
        self.problem: str | None = "not contacted yet"
        self._probes: Batcher[None, None] = shared(self._probe)
        self._reconnects: Batcher[None, None] = shared(self._reconnect)
        self._edits = Batcher(partial(self._edit, "edit"), limit=500)
        self._later_edits: defaultdict[str, Batcher[calls.JobEdit, str | None]]
        self._later_edits = defaultdict(lambda: Batcher(partial(self._edit, "mirror"), limit=100))
        self._guarded_edits = Batcher(partial(self._edit, "scan"), rest=SCAN_REST)
        self._removals = shared(partial(self._remove, "edit"), limit=1000)
        self._guarded_removals = shared(partial(self._remove, "scan"), limit=1000, rest=SCAN_REST)

    async def start(self) -> None:
        """Wait for the schedd, unless waiting cannot help."""
        settings = self.settings
        file = settings.address_file
        if not (settings.name or settings.pool or (file and file.parent.is_dir())):
            where = f"there is no folder {file.parent}" if file else "it has no address file"
            raise ConfigError(f"cannot find {settings.label}: {where}. Is CONDOR_CONFIG right?")
        try:
            await self.barrier()
        except UnreachableError as error:
            if calls.CANNOT_WRITE in str(error):
                raise ConfigError(str(error)) from None
            await self.reconnected()

    async def barrier(self) -> None:
        """Return once the schedd has finished with every call that was abandoned before now.

        It serves one queue transaction at a time, so one round trip is proof of that.
        """
        await self._probes(None)

    async def reconnected(self) -> None:
        await self._reconnects(None)

    async def call(
        self,
        make_call: Callable[[calls.Address], calls.Call],
        result_type: type[Result],
        lane: str,
        owner: Account | None = None,
        timeout: float = 120,
    ) -> Result:
        address = self._address
        if address is None or self.problem:
            raise UnreachableError(f"{self.settings.label}: {self.problem}")
        lane = f"{self.settings.label} {lane}"
        # A schedd that hangs would otherwise count as up until the call times out.
        doubt = asyncio.get_running_loop().call_later(_DOUBT_AFTER, self._probe_unawaited)
        try:
            return await self._workers.call(owner, lane, make_call(address), result_type, timeout)
        except CallError:
            await self.barrier()
            if self._address != address:
                raise UnreachableError(f"{self.settings.label} has restarted") from None
            raise
        finally:
            doubt.cancel()

    async def query(
        self, constraint: str, projection: tuple[str, ...] = (), limit: int = -1
    ) -> list[calls.Row]:
        return await self.call(
            lambda address: calls.Query(address, constraint, list(projection), limit),
            list[calls.Row],
            "query",
            timeout=600,
        )

    def edit(self, edit: calls.JobEdit) -> asyncio.Future[str | None]:
        """The result is the schedd's refusal, if any. An `only_if` that fails is none."""
        if any(stage.only_if for stage in edit.stages):
            return self._guarded_edits(edit)
        return self._edits(edit)

    def edit_later(self, edit: calls.JobEdit, owner: str) -> asyncio.Future[str | None]:
        """For values that differ from job to job, and so cost a call each. Owners take turns."""
        return self._later_edits[owner](edit)

    def remove(
        self, job: JobId, reason: str, *, force: bool = False, only_if: str | None = None
    ) -> asyncio.Future[None]:
        removals = self._guarded_removals if only_if else self._removals
        return removals((job, (reason, force, only_if)))

    async def flush(self, edits: list[calls.JobEdit]) -> list[JobId]:
        return await self.call(lambda address: calls.Flush(address, edits), list[JobId], "edit")

    async def _edit(self, lane: str, edits: list[calls.JobEdit]) -> list[str | None]:
        return await self.call(lambda address: calls.Edit(address, edits), list[str | None], lane)

    async def _remove(self, lane: str, removals: list[tuple[JobId, _Manner]]) -> None:
        groups: defaultdict[_Manner, list[JobId]] = defaultdict(list)
        for job, manner in removals:
            groups[manner].append(job)
        for (reason, force, only_if), jobs in groups.items():
            call = partial(calls.Remove, jobs=jobs, reason=reason, force=force, only_if=only_if)
            await self.call(call, type(None), lane)

    def _probe_unawaited(self) -> None:
        self._probes(None).add_done_callback(lambda probe: probe.cancelled() or probe.exception())

    async def _probe(self, _: list[None]) -> None:
        settings = self.settings
        file = str(settings.address_file) if settings.address_file else None
        call = calls.Locate(file, settings.name, settings.pool, not self.read_only)
        try:
            self._address = await self._workers.call(
                None, f"{settings.label} probe", call, calls.Address, _PROBE_TIMEOUT
            )
        except CallError as error:
            fatal = self._address is None and calls.CANNOT_WRITE in str(error)
            if str(error) != self.problem and not fatal:
                log.warning("waiting for %s: %s", settings.label, error)
            self.problem = str(error)
            raise UnreachableError(f"{settings.label}: {error}") from None
        if self.problem:
            log.info("connected to %s at %s", settings.label, self._address.sinful)
        self.problem = None

    async def _reconnect(self, _: list[None]) -> None:
        delay = 0.1
        while True:
            try:
                return await self.barrier()
            except UnreachableError:
                await asyncio.sleep(delay)
                delay = min(delay * 2, 3)
