"""Acting as a job's owner: their logs and their hooks."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from evrouter.ads.ad import Ad
from evrouter.concurrency.batcher import Batcher
from evrouter.config.hooks import Hook
from evrouter.daemon.configuration import Configuration
from evrouter.daemon.tracking.queues import Queues
from evrouter.hooks.runner import HookCall, HookResult, HookRunner
from evrouter.pairs import attributes as attr
from evrouter.pairs.copy_ad import routing_id
from evrouter.pairs.pair import owner_of
from evrouter.pairs.situation import Situation
from evrouter.processes.accounts import Account, AccountError, Accounts
from evrouter.processes.program import Fault, Outcome
from evrouter.schedd.calls import AppendToLogs
from evrouter.schedd.workers import Workers
from evrouter.telemetry.decisions import Decisions
from evrouter.userlog.entries import Entry
from evrouter.userlog.locking import Locking


class Owners:
    def __init__(
        self,
        configuration: Configuration,
        queues: Queues,
        workers: Workers,
        hooks: HookRunner,
        decisions: Decisions,
    ) -> None:
        self._queues, self._workers = queues, workers
        self._hooks, self._decisions = hooks, decisions
        self._locking = Locking.from_config(configuration.table.config.get)
        self.accounts = Accounts()
        self._appends: dict[Account, Batcher[Entry, str | None]] = {}

    async def account_of(self, ad: Ad) -> Account:
        """Raises AccountError."""
        return await self.accounts.named(await self._queues.source.account_of(ad))

    async def append(self, ad: Ad, entries: list[Entry]) -> list[str]:
        """Returns what went wrong with any of the files."""
        account = await self.account_of(ad)
        if account not in self._appends:
            self._appends[account] = Batcher(partial(self._append, account))
        return list(filter(None, await asyncio.gather(*map(self._appends[account], entries))))

    async def _append(self, account: Account, entries: list[Entry]) -> list[str | None]:
        call = AppendToLogs(entries, self._locking)
        return await self._workers.call(account, "logs", call, list[str | None], timeout=60)

    async def run_hook(
        self, hook: Hook, now: Situation, read_input: Callable[[], bytes]
    ) -> HookResult:
        job, copy_id, route = now.pair.job, now.pair.copy_id, now.memory.route
        ad = now.pair.original or now.pair.copy or Ad()
        owner = owner_of(ad)

        def report(attempt: int, outcome: Outcome) -> None:
            what = f"{hook.type} hook {'failed' if outcome.fault else 'ran'}"
            detail = f"{hook.keyword}, attempt {attempt} of {hook.attempts}"
            said = outcome.stderr.strip()[-800:]
            detail += "".join(f": {part}" for part in (outcome.detail, said) if part)
            level = logging.WARNING if outcome.fault else logging.INFO if said else logging.DEBUG
            self._decisions.record(job, copy_id, route, owner, what, detail, level)

        try:
            account = await self.account_of(ad)
        except AccountError as error:
            outcome = Outcome(Fault.SPAWN, f"could not be started: {error}")
            report(1, outcome)
            return HookResult(outcome, Ad())
        identity = (now.pair.copy and now.pair.copy.string(attr.ROUTING_ID)) or routing_id(ad)
        return await self._hooks.run(HookCall(hook, account, identity[:64], read_input, report))
