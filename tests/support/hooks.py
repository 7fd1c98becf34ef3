"""Hook scripts for pool tests."""

from pathlib import Path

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
