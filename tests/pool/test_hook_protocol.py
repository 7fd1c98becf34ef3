"""Hooks get the stock router's input, and their output has the stock effect."""

import pwd

import pytest

from tests.harness import wait_until
from tests.support.hooks import ECHO_AD, GATE, add_hooks, keyword, lines
from tests.support.routing import ROUTES, copy_of, finished, job, route, wait_for


def ad_of(text_lines):
    return dict(line.split(" = ", 1) for line in text_lines if line)


@pytest.mark.main_path
def test_all_four_hooks(make_pool, start_router):
    pool = make_pool(ROUTES + "EVROUTER_UPDATE_INTERVAL = 0.2\nK_ATTRS_TO_COPY = Progress")
    add_hooks(
        pool,
        "K",
        translate=f"tee translate.in | {ECHO_AD}; echo 'Translated = true'; echo note >/dev/stderr",
        update="cat > update.tmp; mv update.tmp update.in; echo 'Progress = 42'",
        finalize="cat > finalize.in; echo 'Verdict = \"good\"'; echo 'Owner = \"nobody\"'",
        cleanup="cat > cleanup.in",
    )
    router = start_router(pool)
    gate = pool.script("gate", GATE)
    [original] = pool.submit(job("run", extra=f"executable = {gate}\n{keyword('k')}"))
    wait_for(pool, original, Progress=42)
    (pool.home() / "go").touch()
    ad = finished(pool, original)
    assert (ad["Progress"], ad["Verdict"], ad["Owner"]) == (42, "good", pool.users[0])
    assert finished(pool, ad["RoutedToJobId"])["Translated"] is True

    description, separator, *given = lines(pool, "translate.in")
    assert (description, separator) == ('[ Name = "run"; TargetUniverse = 7 ]', "------")
    assert ad_of(given)["ClusterId"] == "1"
    assert ad_of(lines(pool, "update.in"))["RoutedFromJobId"] == '"1.0"'
    both = lines(pool, "finalize.in")
    first, second = ad_of(both[: both.index("------")]), ad_of(both[both.index("------") + 1 :])
    assert (first["ClusterId"], first["JobStatus"], first["ExitCode"]) == ("1", "4", "0")
    assert (second["ClusterId"], second["HookKeyword"]) == ("2", '"k"')
    assert ad_of(lines(pool, "cleanup.in"))["ClusterId"] == "2"
    assert "attempt 1 of 3: note" in router.log
    assert router.metric("evrouter_hook_failures_total") == 0
    for hook in ("translate", "finalize", "cleanup"):
        assert router.metric("evrouter_hook_duration_seconds_count", keyword="K", hook=hook) == 1


def test_the_keyword_chooses_the_hooks_and_adds_no_series(make_pool, start_router):
    pool = make_pool(
        ROUTES + "JOB_ROUTER_HOOK_KEYWORD = B\nJOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE = -1"
    )
    pool.configure("JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE = 2000")
    for name in "AB":
        add_hooks(pool, name, translate=f"{ECHO_AD}; echo 'By = \"{name}\"'")
    router = start_router(pool)
    series = len(router.samples())
    for extra, expected in ((keyword("A"), "A"), ("", "B"), (keyword("other"), None)):
        assert pool.job(copy_of(pool, pool.submit(job(extra=extra))[0])).get("By") == expected
    pool.submit(job(extra=keyword("made_up_$(Process)")), count=1000)
    wait_until(lambda: router.metric("evrouter_jobs_routed_total") == 1003)
    assert len(router.samples()) == series


def test_job_exit_is_another_name_for_finalize(make_pool, start_router):
    pool = make_pool(ROUTES + "JOB_ROUTER_HOOK_KEYWORD = K")
    pool.configure(f"K_HOOK_JOB_EXIT = {pool.script('exit', 'echo Seen = 1')}")
    start_router(pool)
    assert finished(pool, pool.submit(job("run"))[0])["Seen"] == 1


def test_one_keyword_names_router_and_starter_hooks(make_pool, start_router):
    pool = make_pool(ROUTES + route("pool", "SET Requirements true"), startds=1)
    add_hooks(pool, "K", translate=f"{ECHO_AD}; echo 'Translated = true'")
    prepare = pool.script("prepare", f"grep ^Translated > {pool.home()}/prepared")
    pool.configure(f"K_HOOK_PREPARE_JOB = {prepare}")
    pool.reconfig()
    start_router(pool)
    finished(pool, pool.submit(job("pool", extra=keyword("K")))[0], 90)
    assert lines(pool, "prepared") == ["Translated = true"]


@pytest.mark.two_accounts
def test_a_hook_is_its_owner_and_inherits_nothing(make_pool, start_router):
    pool = make_pool(ROUTES + "JOB_ROUTER_HOOK_KEYWORD = K")
    show = 'echo "Ids = \\"$(id -u) $(id -G)\\""; echo "Fds = \\"$(ls /proc/self/fd | xargs)\\""'
    show += '; echo "Names = \\"$(env | cut -d= -f1 | sort | xargs)\\""'
    add_hooks(pool, "K", translate=f"{ECHO_AD}; {show}")
    start_router(pool, env={"SECRET": "x"})
    for user in pool.users[:2]:
        copy = pool.job(copy_of(pool, pool.submit(job(), user=user)[0]))
        groups = pool.run("id", "-G", user).stdout.strip()
        assert copy["Ids"] == f"{pwd.getpwnam(user).pw_uid} {groups}"
        assert copy["Fds"] == "0 1 2 3"  # the last is the listing's own
        assert set(copy["Names"].split()) - {"LANG", "TZ", "PWD", "OLDPWD", "SHLVL", "_"} == {
            *("PATH", "HOME", "USER", "LOGNAME", "CONDOR_CONFIG"),
            *("EVROUTER_ATTEMPT", "EVROUTER_ROUTING_ID"),
        }


def test_output_arrives_whole_or_not_at_all(make_pool, start_router):
    pool = make_pool(ROUTES + "EVROUTER_HOOK_ATTEMPTS = 1\nEVROUTER_COOL_DOWN = 600")
    fill = "head -c {0} /dev/zero | tr '\\0' x"
    for name, count in (("FITS", 150), ("OVER", 170)):
        value = f"v=$({fill.format(100_000)})"
        big = f'{value}; for n in $(seq {count}); do echo "Big$n = \\"$v\\""; done; echo Last = 1'
        add_hooks(pool, name, translate=f"{ECHO_AD}; {fill.format(3_000_000)} >&2; {big}")
    router = start_router(pool)
    [fits], [over] = (pool.submit(job(extra=keyword(name))) for name in ("FITS", "OVER"))
    wait_until(lambda: router.metric("evrouter_pairs", state="idle") == 1, 30)
    shown = pool.run(
        "condor_q",
        "-allusers",
        "-constraint",
        f'RoutedFromJobId == "{fits}"',
        "-af",
        "size(Big150)",
        "Last",
    )
    assert shown.stdout.split() == ["100000", "1"]
    assert "more than 16 MiB" in wait_for(pool, over, Managed="Schedd")["EvrouterReason"]
    assert router.metric("evrouter_hook_failures_total", keyword="OVER", reason="output") == 1


def test_an_update_hook_runs_for_an_idle_job_and_can_complete_it(make_pool, start_router):
    pool = make_pool(ROUTES + "JOB_ROUTER_HOOK_KEYWORD = K\nJOB_ROUTER_POLLING_PERIOD = 0.3")
    done = "echo 'JobStatus = 4'; echo 'ExitCode = 7'"
    add_hooks(pool, "K", update=f"cat; echo >> calls; [ $(wc -l < calls) -lt 3 ] || {{ {done}; }}")
    start_router(pool)
    assert finished(pool, pool.submit(job())[0])["ExitCode"] == 7


def test_named_variables_are_passed_to_all_hooks_or_to_one_keywords(make_pool, start_router):
    pool = make_pool(ROUTES + "EVROUTER_HOOK_ENVIRONMENT = ALL\nA_HOOK_ENVIRONMENT = SSH_*, HOME")
    for name in "AB":
        add_hooks(
            pool, name, translate=f'{ECHO_AD}; echo "Got = \\"$ALL $SSH_AUTH_SOCK $OTHER $HOME\\""'
        )
    start_router(pool, env={"ALL": "1", "SSH_AUTH_SOCK": "/agent", "OTHER": "2", "HOME": "/daemon"})
    got = [
        pool.job(copy_of(pool, pool.submit(job(extra=keyword(k)))[0]))["Got"].split() for k in "AB"
    ]
    home = pwd.getpwnam(pool.users[0]).pw_dir
    assert got == [["1", "/agent", home], ["1", home]]


def test_a_starters_hook_that_is_not_on_this_host_is_not_run(make_pool, start_router):
    pool = make_pool(ROUTES)
    for name in ("EP_HOOK_PREPARE_JOB", "EP_HOOK_JOB_EXIT", "HIDDEN_HOOK_JOB_EXIT"):
        pool.configure(f"{name} = /usr/libexec/only-on-execution-points")
    pool.configure("JOB_ROUTER.HIDDEN_HOOK_JOB_EXIT =")
    start_router(pool)
    for name in ("EP", "HIDDEN"):
        [original] = pool.submit(job("run", extra=f'+HookKeyword = "{name}"'))
        assert finished(pool, original)["ExitCode"] == 0
