"""The things that can go wrong. Each takes the running `Chaos`, and ends by itself."""

import contextlib
import os
import signal
import time

from tests.support.processes import descendants, stopped


def kill_daemon(chaos):
    chaos.router.kill()
    chaos.restart_router()


def stop_daemon(chaos):
    if (code := chaos.router.stop()) != 0:
        raise AssertionError(f"SIGTERM gave exit code {code}")
    chaos.restart_router()


def freeze_daemon(chaos):
    _freeze(chaos.router.pid, chaos.rng.uniform(0.1, 2))


def reload_daemon(chaos):
    chaos.router.reload()


def kill_worker(chaos):
    _signal_worker(chaos, signal.SIGKILL)


def stop_worker(chaos):
    _signal_worker(chaos, signal.SIGSTOP)


def kill_schedd(chaos):
    chaos.pool.restart_schedd(kill=True)


def freeze_schedd(chaos):
    _freeze(chaos.pool.schedd_pid, chaos.rng.uniform(0.1, 3))


def rotate_event_log(chaos):
    with contextlib.suppress(FileNotFoundError):
        chaos.event_log.replace(f"{chaos.event_log}.old")


def cut_event_log(chaos):
    with contextlib.suppress(FileNotFoundError):
        os.truncate(chaos.event_log, chaos.rng.randrange(100))


def delete_event_log(chaos):
    chaos.event_log.unlink(missing_ok=True)


def remove_original(chaos):
    chaos.try_on("condor_rm", chaos.pick("RoutedBy is undefined"))


def hold_original(chaos):
    _hold_briefly(chaos, chaos.pick("RoutedBy is undefined"))


def remove_copy(chaos):
    chaos.try_on("condor_rm", chaos.pick("RoutedBy isnt undefined"))


def hold_copy(chaos):
    _hold_briefly(chaos, chaos.pick("RoutedBy isnt undefined"))


def hold_copy_and_release_original(chaos):
    copy = chaos.pick("RoutedBy isnt undefined")
    chaos.try_on("condor_hold", copy)
    time.sleep(chaos.rng.uniform(0, 0.3))
    chaos.try_on("condor_release", (chaos.pool.job(copy) or {}).get("RoutedFromJobId", copy))
    time.sleep(chaos.rng.uniform(0, 0.1))
    chaos.try_on("condor_release", copy)


def _hold_briefly(chaos, job):
    chaos.try_on("condor_hold", job)
    time.sleep(chaos.rng.uniform(0, 0.3))
    chaos.try_on("condor_release", job)


def _freeze(pid, seconds):
    with stopped(pid):
        time.sleep(seconds)


def _signal_worker(chaos, number):
    # Not the spawner, and not the hooks: a stopped hook is only ended by its timeout.
    workers = [pid for pid in descendants(chaos.router.pid)[1:] if _is_worker(pid)]
    if workers:
        with contextlib.suppress(ProcessLookupError):
            os.kill(chaos.rng.choice(workers), number)


def _is_worker(pid):
    try:
        return os.readlink(f"/proc/{pid}/fd/0").startswith("socket:")
    except OSError:
        return False


# These leave the daemon's process alone, so that its growth can be watched.
AROUND_THE_DAEMON = [
    *(reload_daemon, freeze_daemon, kill_worker, kill_worker, stop_worker, freeze_schedd),
    *(rotate_event_log, cut_event_log, delete_event_log, kill_schedd),
    *(remove_original, hold_original, remove_copy, hold_copy, hold_copy_and_release_original),
]
ALL = [*AROUND_THE_DAEMON, kill_daemon, kill_daemon, kill_daemon, stop_daemon]
