"""Finds an HTCondor to run: a named one, an installed one, or Debian's, unpacked privately."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.harness import debian
from tests.harness.errors import PoolError


def find_condor() -> Path:
    """The `RELEASE_DIR` of a current HTCondor."""
    variable = "EVROUTER_TEST_CONDOR"
    return _named(variable) or _installed() or _unpacked("sid", variable)


def find_condor23() -> Path:
    """The `RELEASE_DIR` of HTCondor 23."""
    variable = "EVROUTER_TEST_CONDOR23"
    if named := _named(variable):
        return named
    installed = _installed()
    if installed and major_version(installed) == 23:
        return installed
    return _unpacked("trixie", variable)


def major_version(release: Path) -> int:
    banner = subprocess.run(
        [release / "bin/condor_version"],
        env={"CONDOR_CONFIG": "ONLY_ENV"},
        capture_output=True,
        text=True,
    )
    match = re.search(r"CondorVersion: (\d+)", banner.stdout)
    if match is None:
        raise PoolError(f"the HTCondor in {release} does not run: {banner.stderr.strip()}")
    return int(match[1])


def _named(variable: str) -> Path | None:
    if not (value := os.environ.get(variable)):
        return None
    if not (Path(value) / "sbin/condor_schedd").exists():
        raise PoolError(f"{variable} is {value}, which has no sbin/condor_schedd")
    return Path(value).resolve()


def _installed() -> Path | None:
    schedd = shutil.which("condor_schedd") or shutil.which("condor_schedd", path="/usr/sbin")
    return Path(schedd).resolve().parents[1] if schedd else None


def _unpacked(suite: str, variable: str) -> Path:
    try:
        prefix = debian.cached(f"condor-{suite}", lambda to: debian.unpack("condor", suite, to))
    except PoolError as error:
        raise PoolError(
            f"HTCondor is not installed, and Debian's could not be unpacked: {error}\n"
            f"Install HTCondor (the package is `condor`), or set {variable} to a RELEASE_DIR."
        ) from None
    return prefix / "usr"
