"""`evrouter hook` runs a hook as the daemon would, and writes nothing to the queue."""

import json
import pwd

import pytest

from tests.harness import Router
from tests.support.hooks import ECHO_AD, add_examples, add_hooks, lines
from tests.support.routing import ROUTES, copy_of, job, wait_for

CONFIG = ROUTES + "JOB_ROUTER_HOOK_KEYWORD = K\nEVROUTER_COOL_DOWN = 600\n"


def tried(router, *arguments, user=None):
    done = router.cli("hook", *arguments, "--json", user=user)
    return json.loads(done.stdout) | {"exit": done.returncode}


@pytest.mark.main_path
def test_it_gives_a_hook_what_the_daemon_gives_it(make_pool, start_router):
    pool = make_pool(CONFIG)
    note = "(id; env | sort; sed '/^CompletionDate/d; s/ = .*//' | sort) | md5sum >> seen"
    add_hooks(
        pool, "K", translate=f'ad=$(cat); echo "$ad" | {note}; echo "$ad" | {ECHO_AD}; echo A = 1'
    )
    [original] = pool.submit(job())
    queue_log = (pool.dir / "spool/job_queue.log").read_text()
    report = tried(Router(pool), "translate", original)
    assert report["changes"] == [{"attribute": "A", "before": None, "after": "1"}]
    assert (report["account"], report["next"]) == (pool.users[0], "route wait would submit a copy")
    assert "A: (not set) -> 1" in Router(pool).cli("hook", "translate", original).stdout
    assert " Managed " not in (pool.dir / "spool/job_queue.log").read_text()[len(queue_log) :]
    printed = Router(pool).cli("hook", "translate", original, "--input").stdout
    assert printed.startswith('[ Name = "wait"') and len(lines(pool, "seen")) == 2
    start_router(pool)
    copy_of(pool, original)
    assert len(lines(pool, "seen")) == 3 and len(set(lines(pool, "seen"))) == 1


def test_each_hook_with_a_copy_without_one_and_from_a_file(make_pool, start_router, tmp_path):
    pool = make_pool(CONFIG + "EVROUTER_UPDATE_INTERVAL = 10000000\n")
    add_examples(pool, "K", persistent=True)
    [held] = pool.submit(job(extra="hold = true\nrequest_cpus = 100"))
    router = start_router(pool)
    [original] = pool.submit(job())
    copy = copy_of(pool, original)
    assert (
        tried(router, "translate", held)["next"]
        == "the job would be held: no machine has 100 cores"
    )
    assert [c["after"] for c in tried(router, "update", copy)["changes"]] == ['"booked"']
    assert [c["attribute"] for c in tried(router, "finalize", original)["changes"]] == ["RanOn"]
    broken = tried(router, "update", held)
    assert (broken["exit"], broken["exit_code"]) == (1, 75) and "KeyError" in broken["stderr"]
    assert "has no copy" in broken["notes"][0] and "3 attempts" in broken["next"]
    (tmp_path / "ad").write_text(pool.run("condor_q", "-long", copy).stdout.replace("\n", "\r\n"))
    assert tried(router, "cleanup", "--ad", str(tmp_path / "ad"))["exit"] == 0
    assert list((pool.home() / "bookings").iterdir()) == []
    assert "--force" in tried(router, "cleanup", original)["error"]
    assert "ran after it: succeeded" in tried(router, "translate", original)["notes"][0]
    assert list((pool.home() / "bookings").iterdir()) == []
    assert "MachineState" not in pool.job(copy) and "RanOn" not in pool.job(original)


@pytest.mark.two_accounts
def test_a_user_tries_a_new_program_on_their_own_jobs_only(make_pool):
    pool = make_pool(ROUTES)
    ann, bob = pool.users[:2]
    router, [anns] = Router(pool), pool.submit(job(), ann)
    program = ("--program", str(pool.script("new", f"{ECHO_AD}; echo Uid = $(id -u)")))
    [change] = tried(router, "translate", anns, *program, user=ann)["changes"]
    assert change["after"] == str(pwd.getpwnam(ann).pw_uid)
    assert tried(router, "translate", anns, *program, user=bob)["exit"] == 5
    name = '+RoutedBy = "jobrouter"'
    [forged] = pool.submit(job(extra=f'{name}\n+RoutedFromJobId = "{anns}"'), bob)
    assert "no original" in tried(router, "translate", forged, *program)["error"]
    assert "--program" in tried(router, "translate", anns)["error"]
    assert tried(router, "translate", "99.0")["exit"] == 4
    slow = ("--program", str(pool.script("slow", "sleep 60")))
    impatient = Router(pool, env={"_CONDOR_EVROUTER_HOOK_TIMEOUT": "1"})
    report = tried(impatient, "finalize", anns, *slow)
    assert "timed out" in report["failure"] and "held, with its result" in report["next"]
    [unwanted] = pool.submit(job("nothing"), ann)
    assert "--route" in tried(router, "translate", unwanted, *program)["error"]
    assert tried(router, "translate", unwanted, *program, "--route", "run")["exit"] == 0


@pytest.mark.two_accounts
def test_the_input_of_a_failed_attempt_is_replayed(make_pool, start_router):
    pool = make_pool(CONFIG + "EVROUTER_HOOK_ATTEMPTS = 1\n")
    add_hooks(pool, "K", translate="cat > input; exit 3")
    router = start_router(pool)
    [original] = pool.submit(job(extra='+Raw = "caf\udce9"'))
    wait_for(pool, original, EvrouterFailures=1)
    given = (pool.home() / "input").read_text(errors="surrogateescape")
    pool.run("condor_rm", original)
    router.restart()
    ann, bob = pool.users[:2]
    assert (
        router.cli("hook", "translate", original, "--failed", "--input", user=ann).stdout == given
    )
    assert tried(router, "translate", original, "--failed", "--input", user=bob)["exit"] == 4
    mended = ("--program", str(pool.script("mended", ECHO_AD)))
    assert tried(router, "translate", original, "--failed", *mended)["next"].endswith(
        "submit a copy"
    )
