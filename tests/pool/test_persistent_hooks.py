"""Long-lived hooks, and hooks that are written with `hooklib`."""

import pwd

import pytest

from tests.harness import wait_until
from tests.support.hooks import GATE, add_examples, is_alive, python_hook
from tests.support.processes import patched
from tests.support.routing import ROUTES, copy_of, every_copy, finished, job, wait_for

CONFIG = (
    ROUTES
    + """
JOB_ROUTER_HOOK_KEYWORD = K
K_HOOK_TRANSLATE_JOB_PERSISTENT = true
JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE = -1
"""
)
WHO = """
import os, time
from evrouter import hooklib

def who(job):
    print("a message")
    time.sleep(job.get("Slow", 0))
    job.update(Pid=os.getpid(), Uid=os.getuid(), Id=job.routing_id, Of=job["Args"], Version=1)
    return job

hooklib.translate(who)
"""
# It misbehaves at a job's first attempt, in the way that the job names.
ERRATIC = """
import json, os, re, sys, time
for line in sys.stdin:
    request = json.loads(line)
    ad = request["input"].split("------\\n")[1]
    how = re.search('How = "(.*)"', ad)[1] if request["attempt"] == 1 else ""
    answer = json.dumps({"exit": 0, "output": f"{ad}Pid = {os.getpid()}"})
    if how == "crash": os.abort()
    if how == "exit": sys.exit("giving up")
    if how == "hang": time.sleep(600)
    if how == "flood": sys.stdout.write("x" * 40_000_000)
    if how == "chat": print("hello")
    if how == "twice": answer += "\\n" + answer
    if how == "stale": answer = answer.replace("#", "#9")
    if how == "typed": answer = json.dumps({"exit": "0"})
    if how == "fail": answer = json.dumps({"exit": 3, "error": "busy"})
    if how == "refuse": answer = json.dumps({"exit": 77, "error": "not today"})
    print(answer, flush=True)
"""
# On a busy host, the exit of a process can be reported long after its output has closed.
AWAIT_EXITS = "from evrouter.hooks import process; process._LAST_WORDS = 3"


def with_translate(pool, source):
    path = python_hook(pool, "hook", source)
    pool.configure(f"K_HOOK_TRANSLATE_JOB = {path}")
    return path


def routed(pool, description, user=None):
    return pool.job(copy_of(pool, pool.submit(description, user)[0]))


@pytest.mark.two_accounts
@pytest.mark.main_path
def test_a_process_serves_many_jobs_of_one_account_each_with_its_own_answer(
    make_pool, start_router
):
    pool = make_pool(CONFIG)
    with_translate(pool, WHO)
    router = start_router(pool)
    for user in pool.users[:2]:
        pool.submit(job(extra="arguments = $(Cluster).$(Process)"), user, 40)
    wait_until(lambda: len(every_copy(pool)) == 80)
    copies = pool.jobs("RoutedBy isnt undefined")
    for copy in copies:
        assert (copy["Of"], copy["Id"]) == (copy["RoutedFromJobId"], copy["EvrouterRoutingId"])
        assert copy["Uid"] == pwd.getpwnam(copy["Owner"]).pw_uid
    pids = {copy["Pid"] for copy in copies}
    assert len(pids) < 40
    assert router.metric("evrouter_hook_duration_seconds_count") == 80
    router.kill()
    wait_until(lambda: not any(map(is_alive, pids)))


@pytest.mark.two_accounts
def test_slow_requests_get_more_processes_within_the_keywords_limit(make_pool, start_router):
    pool = make_pool(CONFIG + "K_HOOK_CONCURRENCY = 3")
    with_translate(pool, WHO)
    start_router(pool)
    pool.submit(job(extra="+Slow = 0.5"), count=9)
    wait_until(lambda: len(every_copy(pool)) == 9)
    pids = {copy["Pid"] for copy in pool.jobs("Pid > 0")}
    assert len(pids) == 3
    routed(pool, job(), pool.users[1])
    wait_until(lambda: sum(map(is_alive, pids)) == 2)


def test_a_process_ends_at_a_reload_and_when_its_program_changes(make_pool, start_router):
    pool = make_pool(CONFIG)
    path = with_translate(pool, WHO)
    router = start_router(pool)
    first = routed(pool, job())["Pid"]
    assert routed(pool, job())["Pid"] == first
    router.reload()
    wait_until(lambda: not is_alive(first))
    second = routed(pool, job())["Pid"]
    path.write_text(path.read_text().replace("Version=1", "Version=2"))
    wait_until(lambda: routed(pool, job())["Version"] == 2)
    wait_until(lambda: not is_alive(second))


def test_each_fault_costs_one_attempt(make_pool, start_router, tmp_path):
    pool = make_pool(CONFIG + "K_HOOK_TRANSLATE_JOB_TIMEOUT = 4\nK_HOOK_CONCURRENCY = 1")
    with_translate(pool, ERRATIC)
    router = start_router(pool, env=patched(tmp_path, AWAIT_EXITS))
    faults = {
        "crash": "died of signal 6",
        "exit": "exited with 1 without an answer: giving up",
        "hang": "timed out",
        "flood": "printed more than",
        "chat": "no answer: hello",
        "twice": "no answer: {",
        "stale": "an answer to another request",
        "typed": "no answer: {",
        "fail": "exited with 3: busy",
    }
    pid = routed(pool, job(extra='+How = ""'))["Pid"]
    for how, words in faults.items():
        copy = routed(pool, job(extra=f'+How = "{how}"'))
        assert words in router.cli("history", copy["RoutedFromJobId"]).stdout
        assert (copy["Pid"] == pid) == (how == "fail")
        pid = copy["Pid"]
    assert router.metric("evrouter_hook_failures_total") == len(faults)
    [refused] = pool.submit(job(extra='+How = "refuse"'))
    assert wait_for(pool, refused, JobStatus=5)["HoldReason"] == "not today"


@pytest.mark.parametrize("how", ["long-lived", "one-shot", "stock"])
def test_the_examples_run_unchanged_in_each_way(make_pool, start_router, how):
    pool = make_pool(ROUTES + "JOB_ROUTER_HOOK_KEYWORD = K\nJOB_ROUTER_POLLING_PERIOD = 1\n")
    add_examples(pool, "K", persistent=how == "long-lived")
    pool.start_stock_router() if how == "stock" else start_router(pool)
    [original] = pool.submit(job("run", extra=f"executable = {pool.script('gate', GATE)}"))
    wait_for(pool, copy_of(pool, original), MachineState="booked")
    [booking] = (pool.home() / "bookings").iterdir()
    (pool.home() / "go").touch()
    assert finished(pool, original)["RanOn"] == str(booking)
    wait_until(lambda: not booking.exists())
