"""The credentials that routes hand to jobs: shared X.509 proxies and IDTOKENs."""

import logging
import os
from functools import partial

from evrouter.classad.ad import encode
from evrouter.config.tokens import Token
from evrouter.engine.parts import Parts
from evrouter.errors import CallError, EvrouterError
from evrouter.workers.accounts import Accounts, condor_account
from evrouter.workers.pool import Call
from evrouter.workers.program import run_program
from evrouter.workers.secret_files import read_secret, write_secret
from evrouter.workers.spawner import Spawner

log = logging.getLogger(__name__)


class Credentials:
    def __init__(self, parts: Parts, accounts: Accounts, spawner: Spawner) -> None:
        self._configuration, self._workers = parts.configuration, parts.workers
        self._accounts, self._spawner = accounts, spawner
        self._written: set[Token] = set()

    async def read_proxy(self, path: str | None) -> bytes | None:
        """As the condor account, like the stock router: a job can have a say in the path."""
        if path is None:
            return None
        condor = condor_account(self._configuration.table.config.get("CONDOR_IDS"))
        read = partial(read_secret, encode(path))
        try:
            return await self._workers.call(Call.READ_SECRET, read, bytes, "files", condor, 30)
        except CallError as error:
            raise EvrouterError(f"SharedX509UserProxy cannot be read: {error}") from None

    async def refresh_tokens(self) -> None:
        wanted = self._configuration.settings.tokens.sound
        for token in self._written - set(wanted):
            if token.path not in [other.path for other in wanted]:
                await self._write(token, None)
        self._written = set(wanted)
        for token in wanted:
            if content := await self._create(token):
                await self._write(token, content)

    async def _create(self, token: Token) -> bytes | None:
        argv = token.command
        daemon = self._workers.daemon_account
        outcome = await run_program(self._spawner, daemon, argv, os.environ, b"", timeout=60)
        if outcome.fault:
            log.error("token %s was not created: condor_token_create %s", token.name, outcome)
        return outcome.stdout

    async def _write(self, token: Token, content: bytes | None) -> None:
        try:
            owner = await self._accounts.named(token.owner) if token.owner else None
            write = partial(write_secret, bytes(token.path), content)
            await self._workers.call(Call.WRITE_SECRET, write, type(None), "files", owner, 30)
        except EvrouterError as error:
            log.error("token %s was not written to %s: %s", token.name, token.path, error)
