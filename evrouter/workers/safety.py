"""Whether a hook's file may be run: it runs as every job owner, so no user may control it."""

import os
import stat


def why_unfit(path: str) -> str | None:
    if not os.path.isabs(path):
        return f"{path} is not an absolute path"
    try:
        mode = os.stat(path).st_mode
        folders = {os.path.dirname(path), os.path.dirname(os.path.realpath(path))}
        open_folders = [folder for folder in folders if os.stat(folder).st_mode & stat.S_IWOTH]
    except OSError as error:
        return f"{path}: {error.strerror}"
    if not stat.S_ISREG(mode) or not mode & 0o111:
        return f"{path} is not an executable file"
    if mode & stat.S_IWOTH:
        return f"{path} is world-writable"
    if open_folders:
        return f"{path} is in a world-writable folder, {open_folders[0]}"
    return None
