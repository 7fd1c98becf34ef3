"""Acting as a job's owner: the calls made in their name, and their hooks."""

import logging
from collections.abc import Callable

from evrouter.ads.ad import Ad
from evrouter.ads.edit import EditStage
from evrouter.ads.job import JobId
from evrouter.config.hooks import Hook
from evrouter.daemon.configuration import Configuration
from evrouter.daemon.tracking.queues import Queues
from evrouter.hooks.runner import HookCall, HookResult, HookRunner
from evrouter.pairs import attributes as attr
from evrouter.pairs.copy_ad import routing_id
from evrouter.pairs.pair import account_of
from evrouter.pairs.situation import Situation
from evrouter.processes.accounts import Account, AccountError, Accounts
from evrouter.processes.program import Fault, Outcome
from evrouter.schedd.calls import NO_ANSWER, JobEdit
from evrouter.schedd.owner_calls import OwnerCalls
from evrouter.schedd.workers import CallError, Workers
from evrouter.telemetry.decisions import Decisions
from evrouter.userlog.locking import Locking
from evrouter.view.queue_view import QueueView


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
        self._calls: dict[Account, OwnerCalls] = {}

    async def calls_for(self, ad: Ad) -> OwnerCalls:
        """Raises AccountError."""
        owner = await self.accounts.named(account_of(ad))
        if owner not in self._calls:
            link = self._queues.destination.link
            self._calls[owner] = OwnerCalls(owner, link, self._workers, self._locking)
        return self._calls[owner]

    async def edit(
        self, view: QueueView, job: JobId, ad: Ad, stages: list[EditStage]
    ) -> str | None:
        """Write values that the owner could have chosen. Returns the schedd's refusal, if any."""
        refusal = await (await self.calls_for(ad)).edit(view.link, JobEdit(job, stages))
        await view.catch_up(job)
        if refusal == NO_ANSWER:
            raise CallError(refusal)
        return refusal

    async def run_hook(
        self, hook: Hook, now: Situation, read_input: Callable[[], bytes]
    ) -> HookResult:
        job, copy_id, route = now.pair.job, now.pair.copy_id, now.memory.route
        ad = now.pair.original or now.pair.copy or Ad()
        owner = account_of(ad)

        def report(attempt: int, outcome: Outcome) -> None:
            what = f"{hook.type} hook {'failed' if outcome.fault else 'ran'}"
            detail = f"{hook.keyword}, attempt {attempt} of {hook.attempts}"
            said = outcome.stderr.strip()[-800:]
            detail += "".join(f": {part}" for part in (outcome.detail, said) if part)
            level = logging.WARNING if outcome.fault else logging.INFO if said else logging.DEBUG
            self._decisions.record(job, copy_id, route, owner, what, detail, level)

        try:
            account = await self.accounts.named(owner)
        except AccountError as error:
            outcome = Outcome(Fault.SPAWN, f"could not be started: {error}")
            report(1, outcome)
            return HookResult(outcome, Ad())
        identity = (now.pair.copy and now.pair.copy.string(attr.ROUTING_ID)) or routing_id(ad)
        return await self._hooks.run(HookCall(hook, account, identity[:64], read_input, report))
