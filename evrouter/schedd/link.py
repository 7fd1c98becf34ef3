"""One schedd: whether it can be reached, and the calls made to it as the daemon."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from evrouter.classad import attributes as attr
from evrouter.classad.edit import Answer, Edit, NewCopy, Verdict
from evrouter.classad.job import JobId
from evrouter.concurrency import Batcher, shared
from evrouter.config.schedds import ScheddSettings
from evrouter.errors import CallError, ConfigError, DeniedError, EvrouterError, NotConnectedError
from evrouter.schedd.worker import queries, sandboxes, transactions
from evrouter.schedd.worker.queries import Address, Row
from evrouter.workers.accounts import Account
from evrouter.workers.pool import Call, Workers

Result = TypeVar("Result")
log = logging.getLogger(__name__)

# A call that scans the whole queue is followed by a rest this many times as long.
SCAN_REST = 4
# Together, under the 30 s in which a schedd that has stopped is noticed.
_DOUBT_AFTER, _SILENT_FOR, _PROBE_TIMEOUT = 5, 9, 20
# A schedd refuses submits once it has refused this many jobs and taken none since. A job's longest
# cool-down is shorter than the time for which that is remembered.
_REFUSED_JOBS, _REFUSALS_LAST = 3, 900
_TRANSFER_TIMEOUT = 4 * 3600
_BATCH = 200
# Calls of one queue share a worker.
_QUEUES = {
    **dict.fromkeys((Call.QUERY, Call.USERS), "query"),
    **dict.fromkeys((Call.EDIT, Call.SUBMIT), "write"),
    **dict.fromkeys((Call.SPOOL, Call.RETRIEVE), "transfer"),
}


class UnreachableError(EvrouterError):
    """The schedd is down or has moved. That is no job's fault."""

    def __init__(self, message: str, *, may_have_effect: bool) -> None:
        super().__init__(message)
        self.may_have_effect = may_have_effect


def require_findable(schedd: ScheddSettings) -> None:
    file = schedd.address_file
    if not (schedd.name or schedd.pool or (file and file.parent.is_dir())):
        where = f"there is no folder {file.parent}" if file else "it has no address file"
        raise ConfigError(f"cannot find {schedd.label}: {where}. Is CONDOR_CONFIG right?")


class ScheddLink:
    def __init__(self, settings: ScheddSettings, workers: Workers, *, read_only: bool) -> None:
        self.settings, self._workers, self.read_only = settings, workers, read_only
        self._address: Address | None = None
        self.problem: str | None = "not contacted yet"
        self.is_down = asyncio.Event()
        self._last_answer = self._last_refusal = 0.0
        self._refused: dict[str | None, str] = {}  # the schedd's words, by original
        self._probes: Batcher[bool, None] = shared(self._probe)
        self._reconnects: Batcher[None, None] = shared(self._reconnect)
        self.edit: Batcher[Edit, Answer] = Batcher(self._edit, _BATCH)
        # Never repeats itself: after a CallError the copy may exist all the same.
        self.submit: Batcher[NewCopy, Answer] = Batcher(self._submit, _BATCH)

    @property
    def refusal(self) -> str | None:
        """The schedd's words, while it refuses every copy."""
        is_recent = time.monotonic() - self._last_refusal < _REFUSALS_LAST
        words = list(self._refused.values())
        return words[-1] if is_recent and len(words) >= _REFUSED_JOBS else None

    async def watch(self) -> None:
        """Probe a schedd that has been silent, as a stopped one leaves no trace in its logs."""
        while True:
            await asyncio.sleep(self._last_answer + _SILENT_FOR - time.monotonic())
            if time.monotonic() >= self._last_answer + _SILENT_FOR:
                try:
                    await self._probes(False)
                except UnreachableError:
                    await self.reconnected()

    async def start(self) -> None:
        """Wait for the schedd, unless waiting cannot help."""
        require_findable(self.settings)
        try:
            await self.barrier()
        except UnreachableError:
            await self.reconnected()

    async def barrier(self) -> None:
        """Return once the schedd has finished with every call that was abandoned before now.

        It serves one queue transaction at a time, so one round trip is proof of that.
        """
        await self._probes(not self.read_only)

    async def reconnected(self) -> None:
        await self._reconnects(None)

    async def query(
        self, constraint: str, projection: tuple[str, ...] = (), limit: int = -1
    ) -> list[Row]:
        arguments = (constraint, projection, limit)
        return await self._call(Call.QUERY, queries.query, arguments, list[Row], timeout=600)

    def end_queries(self) -> None:
        """No more are expected soon, so their worker's memory is freed."""
        self._workers.retire(f"{self.settings.label} {_QUEUES[Call.QUERY]}")

    async def os_users(self) -> dict[str, str]:
        return await self._call(Call.USERS, queries.users, (), dict[str, str])

    async def spool(self, copy: NewCopy, owner: Account, proxy: bytes | None) -> Answer:
        arguments = (copy, owner, proxy)
        answer = await self._call(
            Call.SPOOL, sandboxes.spool, arguments, Answer, owner, _TRANSFER_TIMEOUT
        )
        self._note_answer(copy, answer)
        return answer

    async def retrieve(self, job: JobId, owner: Account) -> None:
        await self._call(
            Call.RETRIEVE, sandboxes.retrieve, (job, owner), type(None), owner, _TRANSFER_TIMEOUT
        )

    async def _edit(self, batch: list[Edit]) -> list[Answer]:
        return await self._call(Call.EDIT, transactions.edit, (batch,), list[Answer])

    async def _submit(self, batch: list[NewCopy]) -> list[Answer]:
        answers = await self._call(Call.SUBMIT, transactions.submit, (batch,), list[Answer])
        for copy, answer in zip(batch, answers, strict=True):
            self._note_answer(copy, answer)
        return answers

    def _note_answer(self, copy: NewCopy, answer: Answer) -> None:
        if answer.copy:
            self._refused.clear()
        elif answer.verdict is Verdict.REFUSED:
            self._last_refusal = time.monotonic()
            self._refused[copy.ad.get(attr.ROUTED_FROM)] = answer.refusal
            if len(self._refused) > _REFUSED_JOBS:
                del self._refused[next(iter(self._refused))]

    async def _call(
        self,
        call: Call,
        function: Callable[..., Result],
        arguments: tuple[object, ...],
        result_type: type[Result],
        owner: Account | None = None,
        timeout: float = 120,
    ) -> Result:
        address, label = self._address, self.settings.label
        if address is None or self.problem:
            raise UnreachableError(f"{label}: {self.problem}", may_have_effect=False)
        work, queue = partial(function, address, *arguments), f"{label} {_QUEUES[call]}"
        # A schedd that hangs would otherwise count as up until the call times out.
        doubt = asyncio.get_running_loop().call_later(_DOUBT_AFTER, self._probe_unawaited)
        try:
            result = await self._workers.call(call, work, result_type, queue, owner, timeout)
            self._last_answer = time.monotonic()
            return result
        except CallError as error:
            with contextlib.suppress(UnreachableError):
                await self.barrier()
            if self.problem or self._address != address:
                effect = not isinstance(error, NotConnectedError)
                why = self.problem or "it has restarted"
                raise UnreachableError(f"{label}: {why}", may_have_effect=effect) from None
            raise
        finally:
            doubt.cancel()

    def _probe_unawaited(self) -> None:
        self._probes(False).add_done_callback(lambda probe: probe.cancelled() or probe.exception())

    async def _probe(self, as_writer: list[bool]) -> None:
        """Only a connection for writing gets a line in the schedd's audit log."""
        settings = self.settings
        locate = partial(queries.locate, settings, any(as_writer))
        try:
            self._address = await self._workers.call(
                Call.LOCATE, locate, Address, f"{settings.label} probe", timeout=_PROBE_TIMEOUT
            )
        except CallError as error:
            if isinstance(error, DeniedError) and self._address is None:
                raise ConfigError(f"{settings.label}: {error}") from None
            if str(error) != self.problem:
                log.warning("waiting for %s: %s", settings.label, error)
            self.problem = str(error)
            self.is_down.set()
            raise UnreachableError(f"{settings.label}: {error}", may_have_effect=False) from None
        self._last_answer = time.monotonic()
        if self.problem:
            log.info("connected to %s at %s", settings.label, self._address.sinful)
        self.problem = None
        self.is_down.clear()

    async def _reconnect(self, _: list[None]) -> None:
        delay = 0.1
        while True:
            try:
                return await self.barrier()
            except UnreachableError:
                await asyncio.sleep(delay)
                delay = min(delay * 2, 3)
