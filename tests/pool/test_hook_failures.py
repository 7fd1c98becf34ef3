"""What happens when hooks fail, hang, or are many."""

import resource

import pytest

from tests.harness import wait_until
from tests.support.hooks import ECHO_AD, GATE, add_hooks, is_alive, keyword, lines
from tests.support.routing import ROUTES, copy_of, events, every_copy, finished, job, wait_for

CONFIG = ROUTES + "JOB_ROUTER_HOOK_KEYWORD = K\nEVROUTER_COOL_DOWN = 1\n"
NOTE_CALL = 'echo "$EVROUTER_ATTEMPT $EVROUTER_ROUTING_ID" >> calls'


@pytest.mark.main_path
def test_translate_is_retried_then_released_then_tried_again(make_pool, start_router):
    pool = make_pool(CONFIG + "K_HOOK_TRANSLATE_JOB_ATTEMPTS = 2")
    fail = "[ $(wc -l < calls) -gt 3 ] || { echo 'cloud is down' >&2; exit 1; }"
    add_hooks(pool, "K", translate=f"{NOTE_CALL}; {fail}; {ECHO_AD}")
    router = start_router(pool)
    [original] = pool.submit(job())
    first = copy_of(pool, original)
    attempts, ids = zip(*map(str.split, lines(pool, "calls")), strict=True)
    assert (attempts, len(set(ids))) == (("1", "2", "1", "2"), 1)
    assert "exited with 1: cloud is down" in pool.job(original)["EvrouterReason"]
    assert router.metric("evrouter_hook_failures_total", hook="translate", reason="exit") == 3
    assert router.metric("evrouter_hook_retries_total", hook="translate") == 2
    pool.run("condor_rm", first)
    copy_of(pool, original, other_than=first)
    assert lines(pool, "calls")[-1].split()[1] != ids[0]


def test_a_hook_that_hangs_delays_no_other_and_keeps_its_id_over_a_crash(make_pool, start_router):
    pool = make_pool(CONFIG)
    hang = f"{NOTE_CALL}; {GATE}"
    add_hooks(
        pool, "K", translate=f'ad=$({ECHO_AD}); case "$ad" in *Slow*) {hang};; esac; echo "$ad"'
    )
    router = start_router(pool)
    [slow] = pool.submit(job(extra="+Slow = true"))
    wait_until(lambda: lines(pool, "calls"))
    copy_of(pool, pool.submit(job())[0])
    router.kill()
    router.start()
    wait_until(lambda: len(lines(pool, "calls")) == 2)
    (pool.home() / "go").touch()
    routing_id = pool.job(copy_of(pool, slow))["EvrouterRoutingId"]
    assert lines(pool, "calls") == [f"1 {routing_id}"] * 2


def test_each_kind_of_failure_is_named_and_routes_nothing(make_pool, start_router):
    pool = make_pool(ROUTES + "EVROUTER_HOOK_ATTEMPTS = 1\nHANGS_HOOK_TRANSLATE_JOB_TIMEOUT = 1")
    child = "sleep 600 & echo $! >> children"
    cases = {
        "HANGS": (f"{child}; wait", "timeout", "timed out"),
        "LEAVES": (f"{ECHO_AD}; {child}", "output", "left a child"),
        "DIES": (f"{ECHO_AD}; kill -9 $$", "signal", "signal 9"),
        "BABBLES": (f"{ECHO_AD}; echo 'A = 1 +'", "output", "not a valid expression"),
        "SILENT": ("true", "output", "printed no ad"),
        "OPEN": (ECHO_AD, "spawn", "world-writable"),
        "MISSING": (ECHO_AD, "spawn", "No such file"),
        "ODD": (ECHO_AD, "spawn", "Exec format error"),
    }
    for name, (body, _, _) in cases.items():
        add_hooks(pool, name, translate=body)
    (pool.dir / "scripts/OPEN-translate").chmod(0o777)
    (pool.dir / "scripts/MISSING-translate").unlink()
    (pool.dir / "scripts/ODD-translate").write_bytes(b"\0\0")
    router = start_router(pool)
    originals = {name: pool.submit(job(extra=keyword(name)))[0] for name in cases}
    for name, (_, reason, words) in cases.items():
        assert words in wait_for(pool, originals[name], Managed="Schedd")["EvrouterReason"]
        assert router.metric("evrouter_hook_failures_total", keyword=name, reason=reason) >= 1
    assert every_copy(pool) == []
    wait_until(lambda: not any(map(is_alive, lines(pool, "children")[:2])))


def test_exit_77_holds_the_job_with_the_reason(make_pool, start_router):
    pool = make_pool(CONFIG)
    add_hooks(
        pool, "K", translate=f"{NOTE_CALL}; echo first >&2; echo 'no \"quota\"\\' >&2; exit 77"
    )
    router = start_router(pool)
    [original] = pool.submit(job())
    assert wait_for(pool, original, JobStatus=5, Managed="Schedd")["HoldReason"] == 'no "quota"\\'
    assert len(lines(pool, "calls")) == 1
    assert events(pool.home() / "job.log", original) == [0, 12]
    wait_until(lambda: router.metric("evrouter_jobs_finished_total", outcome="refused") == 1)
    assert router.metric("evrouter_hook_failures_total") == 0


def test_finalize_that_exits_1_runs_the_job_again(make_pool, start_router):
    pool = make_pool(CONFIG)
    add_hooks(
        pool, "K", finalize=f"{NOTE_CALL}; [ $(wc -l < calls) -gt 1 ]", cleanup="echo >> cleaned"
    )
    start_router(pool)
    [original] = pool.submit(job("run"))
    assert finished(pool, original)["JobStatus"] == 4
    assert every_copy(pool) == [original] * 2
    assert events(pool.home() / "job.log", original) == [0, 1, 4, 1, 5]
    assert len(lines(pool, "cleaned")) == 2


def test_finalize_that_keeps_failing_holds_the_job_and_keeps_its_result(make_pool, start_router):
    pool = make_pool(CONFIG + "EVROUTER_HOOK_ATTEMPTS = 2")
    add_hooks(pool, "K", finalize=f"{NOTE_CALL}; [ -e mended ] || {{ echo busy >&2; exit 75; }}")
    router = start_router(pool)
    [original] = pool.submit(job("run"))
    assert "exited with 75: busy" in wait_for(pool, original, JobStatus=5)["HoldReason"]
    assert len(lines(pool, "calls")) == 2
    router.kill()
    router.start()
    (pool.home() / "mended").touch()
    pool.run("condor_release", original, user=pool.users[0])
    assert finished(pool, original)["JobStatus"] == 4
    assert every_copy(pool) == [original]
    # The schedd takes a moment to write its release event.
    assert [code for code in events(pool.home() / "job.log", original) if code != 13] == [
        0,
        1,
        12,
        1,
        5,
    ]


def test_failing_update_and_cleanup_hooks_do_not_stop_the_job(make_pool, start_router):
    pool = make_pool(CONFIG + "EVROUTER_UPDATE_INTERVAL = 0.1\nEVROUTER_HOOK_ATTEMPTS = 2")
    add_hooks(pool, "K", update="[ $EVROUTER_ATTEMPT = 2 ] && sleep 600; exit 1", cleanup="exit 1")
    router = start_router(pool)
    assert finished(pool, pool.submit(job("run", 3))[0])["ExitCode"] == 0
    assert router.metric("evrouter_hook_failures_total", hook="update") == 1
    assert router.metric("evrouter_hook_failures_total", hook="cleanup") == 2
    assert router.metric("evrouter_hooks_running") == 0


def test_removing_a_job_ends_its_translate_hook(make_pool, start_router):
    pool = make_pool(CONFIG)
    add_hooks(pool, "K", translate="echo $$ > pid; sleep 600")
    start_router(pool)
    [original] = pool.submit(job())
    [pid] = wait_until(lambda: lines(pool, "pid"))
    pool.run("condor_rm", original)
    assert finished(pool, original)["JobStatus"] == 3
    wait_until(lambda: not is_alive(pid))


def test_a_slow_cleanup_hook_does_not_keep_the_copy_running(make_pool, start_router):
    pool = make_pool(CONFIG)
    add_hooks(pool, "K", cleanup="grep ^RoutedFromJobId >> cleaned; [ -e quick ] || sleep 600")
    router = start_router(pool)
    [original] = pool.submit(job("run", 600))
    copy = copy_of(pool, original)
    pool.run("condor_rm", original)
    wait_for(pool, copy, JobStatus=3)
    wait_until(lambda: lines(pool, "cleaned"))
    router.kill()
    (pool.home() / "quick").touch()
    router.start()
    wait_until(lambda: not pool.jobs())
    assert lines(pool, "cleaned") == [f'RoutedFromJobId = "{original}"'] * 2


def test_a_full_keyword_delays_no_other(make_pool, start_router):
    pool = make_pool(ROUTES + "SLOW_HOOK_CONCURRENCY = 3")
    add_hooks(pool, "SLOW", translate="echo >> started; sleep 600")
    add_hooks(pool, "QUICK", translate=ECHO_AD)
    router = start_router(pool)
    pool.submit(job(extra=keyword("SLOW")), count=10)
    wait_until(lambda: router.metric("evrouter_hooks_queued", keyword="SLOW") == 7)
    copy_of(pool, pool.submit(job(extra=keyword("QUICK")))[0])
    assert len(lines(pool, "started")) == router.metric("evrouter_hooks_running") == 3


def test_update_hooks_leave_slots_for_the_others(make_pool, start_router):
    pool = make_pool(CONFIG + "K_HOOK_CONCURRENCY = 4\nEVROUTER_UPDATE_INTERVAL = 0.1")
    add_hooks(pool, "K", translate=ECHO_AD, update="sleep 600")
    router = start_router(pool)
    pool.submit(job(), count=10)
    wait_until(lambda: router.metric("evrouter_hooks_queued", hook="update") == 8)
    assert finished(pool, pool.submit(job("run"))[0])["ExitCode"] == 0


def test_endless_output_is_refused_within_bounded_memory(make_pool, start_router):
    pool = make_pool(CONFIG + "EVROUTER_HOOK_ATTEMPTS = 1\nEVROUTER_COOL_DOWN = 600")
    add_hooks(pool, "K", translate="yes noise >&2 & yes 'A = 1'")
    router = start_router(pool)
    resource.prlimit(router.pid, resource.RLIMIT_DATA, (600 << 20, 600 << 20))
    for original in pool.submit(job(), count=4):
        assert "more than 16 MiB" in wait_for(pool, original, Managed="Schedd")["EvrouterReason"]


@pytest.mark.parametrize(
    ("body", "words"),
    [("no-such-command", "not found"), ("/etc", "cannot be"), ("(sleep 30 &)", "left a child")],
)
def test_a_broken_finalize_hook_holds_the_job_with_its_result(make_pool, start_router, body, words):
    pool = make_pool(CONFIG + "EVROUTER_HOOK_ATTEMPTS = 1")
    add_hooks(pool, "K", finalize=f"[ -e mended ] || {body}")
    start_router(pool)
    [original] = pool.submit(job("run"))
    assert words in wait_for(pool, original, JobStatus=5)["HoldReason"]
    (pool.home() / "mended").touch()
    pool.run("condor_release", original)
    assert finished(pool, original)["ExitCode"] == 0
    assert every_copy(pool) == [original]


def test_a_job_is_run_again_three_times_and_then_held_with_its_result(make_pool, start_router):
    pool = make_pool(CONFIG + "EVROUTER_COOL_DOWN = 0.1")
    # The second run waits for the restart: one that a crash cuts short need not be counted.
    add_hooks(pool, "K", finalize=f"[ -e once ] && {GATE}; touch once; [ -e mended ]")
    router = start_router(pool)
    [original] = pool.submit(job("run"))
    wait_until(lambda: pool.job(original).get("EvrouterReruns"))
    router.restart()
    (pool.home() / "go").touch()
    assert "EVROUTER_MAX_RERUNS" in wait_for(pool, original, JobStatus=5)["HoldReason"]
    (pool.home() / "mended").touch()
    pool.run("condor_release", original)
    assert finished(pool, original)["ExitCode"] == 0
    assert every_copy(pool) == [original] * 4


@pytest.mark.two_accounts
def test_another_owners_job_gets_the_next_free_slot(make_pool, start_router):
    pool = make_pool(CONFIG + "K_HOOK_CONCURRENCY = 2")
    pool.home().chmod(0o777)
    slow = "until rm go 2>/dev/null; do sleep 0.05; done"
    add_hooks(pool, "K", translate=f'[ "$USER" != {pool.users[0]} ] || {slow}; {ECHO_AD}')
    router = start_router(pool)
    pool.submit(job(), count=30)
    wait_until(lambda: router.metric("evrouter_hooks_queued") == 28)
    [other] = pool.submit(job(), pool.users[1])
    wait_until(lambda: router.metric("evrouter_hooks_queued") == 29)
    (pool.home() / "go").touch()
    copy_of(pool, other)
    assert len(every_copy(pool)) <= 2


def test_messages_name_the_hook_and_its_likely_mistake(make_pool, start_router):
    pool = make_pool(ROUTES + "EVROUTER_HOOK_ATTEMPTS = 1\nEVROUTER_COOL_DOWN = 600")
    cases = {
        "PART": ("echo A = 1", "not only its changes"),
        "CAT": ("cat", "leave out the line of dashes"),
        "CHAT": (f"echo working; {ECHO_AD}", "belong on standard error"),
        "TYPO": ("sedd", "a command in it was not found"),
        "DOS": ("", "Windows line end"),
        "PYTHON": ("/usr/bin/python3 -c '1 / 0'", "ZeroDivisionError"),
    }
    for name, (body, _) in cases.items():
        add_hooks(pool, name, translate=body)
    (pool.dir / "scripts/DOS-translate").write_bytes(b"#!/bin/sh\r\ncat\r\n")
    router = start_router(pool)
    for name, (_, words) in cases.items():
        [original] = pool.submit(job(extra=keyword(name)))
        reason = wait_for(pool, original, Managed="Schedd")["EvrouterReason"]
        assert reason.startswith(f"route wait: {name}_HOOK_TRANSLATE_JOB ") and words in reason
    shown = [line.strip() for line in router.cli("history", original).stdout.splitlines()]
    assert 'File "<string>", line 1, in <module>' in shown
    router.stop()
    router.log_path.write_text("")  # it has the hook's traceback


def test_finalize_is_not_repeated_when_the_schedd_goes_away_during_it(make_pool, start_router):
    pool = make_pool(CONFIG)
    add_hooks(pool, "K", finalize=f"{NOTE_CALL}; {GATE}; echo Seen = 1")
    router = start_router(pool)
    [original] = pool.submit(job("run"))
    wait_until(lambda: lines(pool, "calls"))
    pool.stop_schedd()
    (pool.home() / "go").touch()
    wait_until(lambda: router.metric("evrouter_schedd_up") == 0)
    pool.start_schedd()
    assert finished(pool, original)["Seen"] == 1
    assert len(lines(pool, "calls")) == 1
