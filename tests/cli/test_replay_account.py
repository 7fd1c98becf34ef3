"""A failed hook is replayed as the account that it failed as, which need not be the job's Owner."""

import json
import pwd

import pytest

from tests.support.hooks import ECHO_AD, add_hooks
from tests.support.routing import ROUTES, finished, job, wait_for


@pytest.mark.two_accounts
def test_a_replay_runs_as_the_generic_account(make_pool, start_router):
    hooks = "JOB_ROUTER_HOOK_KEYWORD = K\nEVROUTER_HOOK_ATTEMPTS = 1\nEVROUTER_COOL_DOWN = 600\n"
    pool = make_pool(ROUTES + hooks)
    user, generic = pool.users[:2]
    pool.configure(f"AP_GENERIC_OS_USERS = {generic}\nALLOW_WRITE = *")
    pool.restart_schedd()
    add_hooks(pool, "K", translate="exit 3")
    router = start_router(pool)
    [original] = pool.submit(job(extra="log ="), user)
    assert wait_for(pool, original, EvrouterFailures=1)["Owner"] == user
    pool.run("condor_rm", original)
    finished(pool, original)
    mended = str(pool.script("mended", f"{ECHO_AD}; echo Uid = $(id -u)"))
    done = router.cli("hook", "translate", original, "--failed", "--program", mended, "--json")
    [change] = json.loads(done.stdout)["changes"]
    assert change["after"] == str(pwd.getpwnam(generic).pw_uid)
