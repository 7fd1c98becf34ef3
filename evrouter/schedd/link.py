"""One schedd: whether it can be reached, and the calls made to it as the daemon."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from evrouter.ads.edit import Answer, Edit, NewCopy
from evrouter.ads.job import JobId
from evrouter.concurrency.batcher import Batcher, shared
from evrouter.config.schedds import ScheddSettings
from evrouter.errors import ConfigError, EvrouterError
from evrouter.processes.accounts import Account
from evrouter.schedd import calls
from evrouter.schedd.calls import CallError, DeniedError
from evrouter.schedd.workers import Workers

Result = TypeVar("Result")
log = logging.getLogger(__name__)

# A call that scans the whole queue is followed by a rest this many times as long.
SCAN_REST = 4
_DOUBT_AFTER, _PROBE_TIMEOUT = 5, 25
_TRANSFER_TIMEOUT = 4 * 3600
_BATCH = 250


class UnreachableError(EvrouterError):
    """The schedd is down or has moved. That is no job's fault."""


class ScheddLink:
    def __init__(self, settings: ScheddSettings, workers: Workers, *, read_only: bool) -> None:
        self.settings, self._workers, self.read_only = settings, workers, read_only
        self._address: calls.Address | None = None
        self.problem: str | None = "not contacted yet"
        self._probes: Batcher[None, None] = shared(self._probe)
        self._reconnects: Batcher[None, None] = shared(self._reconnect)
        self.edit: Batcher[Edit, Answer] = Batcher(partial(self._write, calls.Edit), _BATCH)
        # Never repeats itself: after a CallError the copy may exist all the same.
        self.submit: Batcher[NewCopy, Answer] = Batcher(partial(self._write, calls.Submit), _BATCH)

    async def start(self) -> None:
        """Wait for the schedd, unless waiting cannot help."""
        settings = self.settings
        file = settings.address_file
        if not (settings.name or settings.pool or (file and file.parent.is_dir())):
            where = f"there is no folder {file.parent}" if file else "it has no address file"
            raise ConfigError(f"cannot find {settings.label}: {where}. Is CONDOR_CONFIG right?")
        try:
            await self.barrier()
        except UnreachableError:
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

    async def os_users(self) -> dict[str, str]:
        return await self.call(calls.Users, dict[str, str], "query")

    async def spool(self, copy: NewCopy, owner: Account, proxy: bytes | None) -> Answer:
        call = partial(calls.Spool, copy=copy, account=owner, proxy=proxy)
        async with self._workers.transfer_places:
            return await self.call(call, Answer, "transfer", owner, _TRANSFER_TIMEOUT)

    async def retrieve(self, job: JobId, owner: Account) -> None:
        call = partial(calls.Retrieve, job=job, account=owner)
        async with self._workers.transfer_places:
            await self.call(call, type(None), "transfer", owner, _TRANSFER_TIMEOUT)

    async def _write(self, kind: type[calls.Edit | calls.Submit], items: list[Any]) -> list[Answer]:
        return await self.call(lambda address: kind(address, items), list[Answer], "write")

    def _probe_unawaited(self) -> None:
        self._probes(None).add_done_callback(lambda probe: probe.cancelled() or probe.exception())

    async def _probe(self, _: list[None]) -> None:
        settings = self.settings
        call = calls.Locate(settings, not self.read_only)
        try:
            self._address = await self._workers.call(
                None, f"{settings.label} probe", call, calls.Address, _PROBE_TIMEOUT
            )
        except CallError as error:
            if isinstance(error, DeniedError) and self._address is None:
                raise ConfigError(f"{settings.label}: {error}") from None
            if str(error) != self.problem:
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
