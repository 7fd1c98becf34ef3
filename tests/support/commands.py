"""Run `evrouter` commands against a router."""

import json

from tests.harness import wait_until


def report(router, *args, user=None):
    done = router.cli(*args, "--json", user=user)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def text(router, *args, user=None):
    done = router.cli(*args, user=user)
    assert done.returncode == 0, done.stderr
    return done.stdout


def explained(router, job, reason):
    """The explanation, once it gives this reason."""

    def matching():
        answer = report(router, "explain", job)
        return answer if answer["reason"] == reason else None

    return wait_until(matching)


def state_folder(pool):
    return pool.dir / "evrouter/jobrouter"
