"""Fixtures that run `explain` and `convert` in this process, on configuration files."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from click.testing import CliRunner

from evrouter.cli.explain import explain
from evrouter.errors import EvrouterError
from tests.routes.support import Configure, Explain


@pytest.fixture
def configure(condor: Path, tmp_path: Path) -> Iterator[Configure]:
    """Make some text HTCondor's configuration, and afterwards undo what the bindings read."""
    import htcondor2

    path = tmp_path / "config"
    reload_config = htcondor2.reload_config

    def reload_from_file() -> None:
        """Bindings that were imported under ONLY_ENV read a file only when asked like this."""
        file = os.environ["CONDOR_CONFIG"]
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CONDOR_CONFIG", "ONLY_ENV")
            reload_config(file)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{condor / 'bin'}{os.pathsep}{os.environ['PATH']}")
        patch.setenv("CONDOR_CONFIG", str(path))
        patch.setattr(htcondor2, "reload_config", reload_from_file)

        def write(text: str) -> Path:
            path.write_bytes(text.encode(errors="surrogateescape"))
            return path

        yield write
    htcondor2.set_subsystem("TOOL")
    htcondor2.reload_config("ONLY_ENV")


@pytest.fixture
def explain_json(configure: Configure) -> Explain:
    def run(config: str, job: str, *options: str) -> Any:
        configure(config)
        arguments = ["--ad", "-", "--json", *options]
        result = CliRunner().invoke(explain, arguments, job.encode(errors="surrogateescape"))
        if result.exception and not isinstance(result.exception, EvrouterError):
            raise result.exception
        answer = json.loads(result.stdout)
        assert (result.exit_code != 0) == ("error" in answer)
        return answer

    return run
