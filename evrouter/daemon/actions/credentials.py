"""The credentials that routes hand to jobs: shared X.509 proxies and IDTOKENs."""

import logging
import os

from evrouter.config.tokens import Token
from evrouter.daemon.configuration import Configuration
from evrouter.errors import EvrouterError
from evrouter.processes.accounts import Accounts, condor_account
from evrouter.processes.program import run_program
from evrouter.processes.spawner import Spawner
from evrouter.schedd import calls
from evrouter.schedd.calls import CallError
from evrouter.schedd.workers import Workers

log = logging.getLogger(__name__)


class Credentials:
    def __init__(
        self, configuration: Configuration, accounts: Accounts, spawner: Spawner, workers: Workers
    ) -> None:
        self._configuration, self._accounts = configuration, accounts
        self._spawner, self._workers = spawner, workers
        self._written: set[Token] = set()

    async def read_proxy(self, path: bytes) -> bytes:
        """As the condor account, like the stock router: a job can have a say in the path."""
        condor = condor_account(self._configuration.table.config.get("CONDOR_IDS"))
        try:
            return await self._workers.call(condor, "files", calls.ReadSecret(path), bytes, 30)
        except CallError as error:
            raise EvrouterError(f"SharedX509UserProxy cannot be read: {error}") from None

    async def refresh_tokens(self) -> None:
        wanted = self._configuration.settings.tokens
        for token in self._written - set(wanted):
            if token.path not in [other.path for other in wanted]:
                await self._write(token, None)
        self._written = set(wanted)
        for token in wanted:
            if content := await self._create(token):
                await self._write(token, content)

    async def _create(self, token: Token) -> bytes | None:
        config = self._configuration.table.config
        argv = [f"{config.get('BIN')}/condor_token_create", "-identity", token.subject]
        argv += ["-key", token.key] if token.key else []
        argv += ["-lifetime", str(token.lifetime)] if token.lifetime else []
        argv += [word for scope in token.scopes for word in ("-authz", scope)]
        daemon = self._workers.daemon_account
        outcome = await run_program(self._spawner, daemon, argv, os.environ, b"", timeout=60)
        if outcome.fault:
            log.error("token %s was not created: condor_token_create %s", token.name, outcome)
        return outcome.stdout

    async def _write(self, token: Token, content: bytes | None) -> None:
        try:
            owner = await self._accounts.named(token.owner) if token.owner else None
            call = calls.WriteSecret(bytes(token.path), content)
            await self._workers.call(owner, "files", call, type(None), 30)
        except EvrouterError as error:
            log.error("token %s was not written to %s: %s", token.name, token.path, error)
