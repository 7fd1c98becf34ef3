"""Faults that only code inside the daemon can bring about."""

import os

from tests.harness import Pool


def patched(pool: Pool, source: str) -> dict[str, str]:
    """The environment in which a router first runs `source`."""
    folder = pool.dir / "patch"
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(source)
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), pool.env.get("PYTHONPATH")]))}
