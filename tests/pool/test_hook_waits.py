"""What a hook has to wait for is not held against it."""

from tests.harness import wait_until
from tests.support.hooks import ECHO_AD, add_hooks, lines, python_hook
from tests.support.processes import patched
from tests.support.routing import ROUTES, copy_of, every_copy, finished, job

CONFIG = f"{ROUTES}JOB_ROUTER_HOOK_KEYWORD = K\nEVROUTER_COOL_DOWN = 600\n"
# The first lookups of the user's account fail, as when a directory service is down.
FAILING_LOOKUPS = """
import pwd

def getpwnam(name, real=pwd.getpwnam, failures=[KeyError] * {count}):
    if name == "{user}" and failures:
        raise failures.pop()
    return real(name)

pwd.getpwnam = getpwnam
"""
ONE_PROCESS = "from evrouter.hooks import persistent; persistent._PATIENCE = 600"
SLOW = """
import os, time
from evrouter import hooklib

hooklib.translate(lambda job: time.sleep(0.5) or job.update(Pid=os.getpid()) or job)
"""


def failing_lookups(pool, tmp_path, count):
    return patched(tmp_path, FAILING_LOOKUPS.format(user=pool.users[0], count=count))


def test_an_account_lookup_is_tried_again(make_pool, start_router, tmp_path):
    pool = make_pool(CONFIG)
    add_hooks(pool, "K", translate=ECHO_AD)
    start_router(pool, env=failing_lookups(pool, tmp_path, 2))
    [original] = pool.submit(job())
    copy_of(pool, original)
    assert "EvrouterFailures" not in pool.job(original)


def test_a_cleanup_that_is_owed_outlasts_its_attempts_at_a_lookup(
    make_pool, start_router, tmp_path
):
    pool = make_pool(f"{CONFIG}EVROUTER_HOOK_ATTEMPTS = 1")
    add_hooks(pool, "K", translate=ECHO_AD, cleanup="echo >> cleaned")
    router = start_router(pool)
    [original] = pool.submit(job())
    copy_of(pool, original)
    router.stop()
    pool.run("condor_rm", original)
    start_router(pool, env=failing_lookups(pool, tmp_path, 3))
    finished(pool, original)
    assert len(lines(pool, "cleaned")) == 1


def test_a_timeout_leaves_out_the_wait_for_a_long_lived_process(make_pool, start_router, tmp_path):
    limits = "K_HOOK_TRANSLATE_JOB_TIMEOUT = 3\nK_HOOK_CONCURRENCY = 10\n"
    pool = make_pool(f"{CONFIG}{limits}K_HOOK_TRANSLATE_JOB_PERSISTENT = true")
    pool.configure(f"K_HOOK_TRANSLATE_JOB = {python_hook(pool, 'slow', SLOW)}")
    router = start_router(pool, env=patched(tmp_path, ONE_PROCESS))
    pool.submit(job(), count=10)
    wait_until(lambda: len(every_copy(pool)) == 10)
    assert router.metric("evrouter_hook_failures_total") == 0
    assert len({copy["Pid"] for copy in pool.jobs("Pid > 0")}) == 1
