"""Finds the programs that check the deployment files."""

import shutil
from pathlib import Path

from tests.harness import debian
from tests.harness.errors import PoolError


def find_prometheus() -> Path:
    """A folder to add to `PATH` so that it has both `prometheus` and `promtool`.

    Debian's package is unpacked, not installed: installing adds an account and starts a server.
    """
    if shutil.which("promtool") and (server := shutil.which("prometheus")):
        return Path(server).parent
    try:
        return debian.host_programs("prometheus", "promtool")
    except PoolError as error:
        raise PoolError(
            f"Prometheus is not installed, and Debian's could not be unpacked: {error}\n"
            "Put `prometheus` and `promtool` on PATH."
        ) from None


def find_systemd_analyze() -> Path:
    if not (found := shutil.which("systemd-analyze")):
        raise PoolError("The tests need `systemd-analyze`. Install the package `systemd`.")
    return Path(found)
