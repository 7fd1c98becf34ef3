"""Whether the configuration's files have changed since they were read. Blocking."""

import contextlib
import hashlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from evrouter.config.table import ConfigTable

# By path. None is a file that cannot be read.
Digests = dict[str, bytes | None]


def loaded_digests(config: ConfigTable) -> Digests:
    """A file that was saved after HTCondor had begun to read does not count as loaded."""
    found = _digests(config)
    for path in found:
        with contextlib.suppress(OSError):
            if found[path] and config.sources.read_at < os.stat(path).st_ctime <= time.time():
                found[path] = b""
    return found


def _digests(config: ConfigTable) -> Digests:
    """Of the files that were read, of user maps, and of any new file in a configuration folder."""
    maps = (name for name in config.names() if name.upper().startswith("CLASSAD_USER_MAPFILE_"))
    paths = [*config.sources.files, *filter(None, map(config.get, maps)), *_in_folders(config)]
    return {os.path.normpath(path): _digest(Path(path)) for path in paths}


def changed_files(config: ConfigTable, loaded: Digests) -> list[str]:
    now = _digests(config)
    return sorted(path for path in {*now, *loaded} if now.get(path) != loaded.get(path))


def _in_folders(config: ConfigTable) -> Iterator[str]:
    ignored = config.get("LOCAL_CONFIG_DIR_EXCLUDE_REGEXP") or "(?!)"
    for folder in config.get_list("LOCAL_CONFIG_DIR"):
        with contextlib.suppress(OSError, re.error):
            yield from [f"{folder}/{n}" for n in os.listdir(folder) if not re.search(ignored, n)]


def _digest(path: Path) -> bytes | None:
    try:
        return hashlib.sha256(path.read_bytes()).digest() if path.is_file() else None
    except OSError:
        return None
