"""The credentials that routes hand to jobs: shared X.509 proxies and IDTOKENs."""

import logging
import os
from functools import partial

from evrouter.classad.ad import encode
from evrouter.concurrency import Batcher, shared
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
        self._failures: dict[Token, str] = {}
        self._retries: Batcher[None, None] = shared(self._make_missing, rest=4)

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

    def problems(self) -> list[str]:
        return [self._failures[token] for token in self._wanted if token in self._failures]

    async def require_tokens(self, files: list[str]) -> None:
        """A copy whose token is missing would go on hold. Raises EvrouterError."""
        needed = [token for token in self._wanted if str(token.path) in files]
        if not self._written.issuperset(needed):
            await self._retries(None)
        for token in needed:
            if token not in self._written:
                raise EvrouterError(self._failures.get(token, f"token {token.name} has changed"))

    async def refresh_tokens(self) -> None:
        for token in self._written - set(self._wanted):
            self._written.discard(token)
            if token.path not in [other.path for other in self._wanted]:
                try:
                    await self._write(token, None)
                except EvrouterError as error:
                    log.error("%s", error)
        for token in self._wanted:
            await self._make(token)

    @property
    def _wanted(self) -> tuple[Token, ...]:
        return self._configuration.settings.tokens.sound

    async def _make_missing(self, _: list[None]) -> None:
        for token in set(self._wanted) - self._written:
            await self._make(token)

    async def _make(self, token: Token) -> None:
        try:
            await self._write(token, await self._create(token))
            self._written.add(token)
            self._failures.pop(token, None)
        except EvrouterError as error:
            if self._failures.get(token) != str(error):
                log.error("%s", error)
            self._failures[token] = str(error)

    async def _create(self, token: Token) -> bytes:
        daemon = self._workers.daemon_account
        end = await run_program(self._spawner, daemon, token.command, os.environ, b"", timeout=60)
        if end.fault or not end.stdout:
            raise EvrouterError(f"token {token.name} was not created: condor_token_create {end}")
        return end.stdout

    async def _write(self, token: Token, content: bytes | None) -> None:
        try:
            owner = await self._accounts.named(token.owner) if token.owner else None
            write = partial(write_secret, bytes(token.path), content)
            await self._workers.call(Call.WRITE_SECRET, write, type(None), "files", owner, 30)
        except EvrouterError as error:
            why = f"token {token.name} was not written to {token.path}: {error}"
            raise EvrouterError(why) from None
