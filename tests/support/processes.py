"""Look at a process's family."""

import contextlib
import os
import pwd
import signal
from pathlib import Path


def descendants(pid):
    """Children come before their own children."""
    children = []
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            children += map(int, (task / "children").read_text().split())
    return children + [each for child in children for each in descendants(child)]


def owner_of(pid):
    with contextlib.suppress(OSError):
        uid = Path(f"/proc/{pid}/status").read_text().split("Uid:")[1].split()[0]
        return pwd.getpwuid(int(uid)).pw_name
    return None


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def patched(tmp_path, code):
    """The environment in which a Python process runs this code first."""
    (tmp_path / "sitecustomize.py").write_text(code)
    # The path that the tests were given may name the checkout under test.
    paths = filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(paths)}
