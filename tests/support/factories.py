"""The types of the `make_pool` and `start_router` fixtures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from tests.harness import Pool, Router


class MakePool(Protocol):
    def __call__(self, config: str = "", startds: int = 0, release: Path | None = None) -> Pool: ...


class StartRouter(Protocol):
    def __call__(
        self,
        pool: Pool,
        *args: str,
        wait: bool = True,
        env: Mapping[str, str] | None = None,
        program: Path | None = None,
    ) -> Router: ...
