"""Hook scripts for pool tests."""

import shutil
from pathlib import Path

from evrouter import hooklib

SETTINGS = {
    "translate": "TRANSLATE_JOB",
    "update": "UPDATE_JOB_INFO",
    "finalize": "JOB_FINALIZE",
    "cleanup": "JOB_CLEANUP",
}
# A translate hook's output for a job that it leaves as it is.
ECHO_AD = "sed 1,2d"
# Waits until the test makes the file `go`.
GATE = "until [ -e go ]; do sleep 0.05; done"


def add_hooks(pool, keyword, **bodies):
    """Each script starts in the first user's home."""
    for hook, body in bodies.items():
        script = pool.script(f"{keyword}-{hook}", f"cd {pool.home()}\n{body}")
        pool.configure(f"{keyword}_HOOK_{SETTINGS[hook]} = {script}")


def keyword(name):
    return f'+HookKeyword = "{name}"\n'


def lines(pool, name):
    path = pool.home() / name
    return path.read_text().splitlines() if path.exists() else []


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def python_hook(pool, name, source):
    """The path of a hook that every account can run, and that can import `evrouter.hooklib`."""
    package = pool.dir / "scripts/evrouter"
    if not package.exists():
        package.mkdir(0o755)
        shutil.copy(hooklib.__file__, package)
    path = pool.script(name, "")
    path.write_text(f"#!/usr/bin/python3 -B\n{source}")
    return path


def add_examples(pool, keyword, persistent):
    examples = {"translate": "book_machine", "update": "report_machine"}
    for hook, name in (
        examples | {"finalize": "record_booking", "cleanup": "free_machine"}
    ).items():
        source = (Path(__file__).parents[2] / f"deploy/hooks/{name}.py").read_text()
        source = source.replace("Path.home()", f"Path('{pool.home()}')")
        setting = f"{keyword}_HOOK_{SETTINGS[hook]}"
        pool.configure(f"{setting} = {python_hook(pool, f'{name}.py', source)}")
        pool.configure(f"{setting}_PERSISTENT = {persistent}")
