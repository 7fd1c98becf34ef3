"""Nothing that one user does reaches another user's job, or gains more than that user's rights."""

import pytest

from tests.harness import wait_until
from tests.support.bombs import BOMBS
from tests.support.commands import state_folder
from tests.support.hooks import ECHO_AD, GATE, add_hooks, keyword
from tests.support.routing import (
    IMPERSONATE,
    NO_QUEUE_LOG,
    ROUTES,
    copy_of,
    events,
    every_copy,
    finished,
    job,
    route,
    wait_for,
)

pytestmark = pytest.mark.two_accounts


def posing_as_copy_of(original):
    lines = f'+RoutedBy = "jobrouter"\n+RouteName = "wait"\n+RoutedFromJobId = "{original}"\n'
    return job("nothing", extra=lines + "+ExitCode = 66\n")


def test_a_job_that_poses_as_the_copy_of_anothers_is_not_adopted(make_pool, start_router):
    pool = make_pool(ROUTES)
    victim, other = pool.users[:2]
    [original] = pool.submit(job(), user=victim)
    [early] = pool.submit(posing_as_copy_of(original), user=other)
    start_router(pool)
    copy = copy_of(pool, original)
    [late] = pool.submit(posing_as_copy_of(original), user=other)
    assert [finished(pool, each)["JobStatus"] for each in (early, late)] == [3, 3]
    assert "ExitCode" not in wait_for(pool, original, RoutedToJobId=copy, JobStatus=1)
    assert pool.job(copy)["Owner"] == victim


def test_a_job_that_names_anothers_copy_as_its_own_cannot_touch_it(make_pool, start_router):
    pool = make_pool(ROUTES)
    victim, other = pool.users[:2]
    router = start_router(pool)
    [original] = pool.submit(job(), user=victim)
    copy = copy_of(pool, original)
    claim = f'+Managed = "External"\n+ManagedManager = "jobrouter"\n+RoutedToJobId = "{copy}"\n'
    router.stop()
    [poser] = pool.submit(job("nothing", extra=claim), user=other)
    pool.run("condor_rm", poser, user=other)
    router.start()
    finished(pool, poser)
    assert pool.job(copy)["JobStatus"] == 1
    wait_for(pool, original, RoutedToJobId=copy)


@pytest.mark.parametrize("source", ["", NO_QUEUE_LOG], ids=["log", "queries"])
def test_editing_routing_attributes_gets_nobody_past_a_limit(make_pool, start_router, source):
    pool = make_pool(
        ROUTES + route("small", "MaxJobs = 3") + source + "JOB_ROUTER_POLLING_PERIOD = 0.5"
    )
    user = pool.users[0]
    router = start_router(pool)
    originals = pool.submit(job("small"), count=6)
    copies = [copy_of(pool, each) for each in originals[:3]]
    pool.run("condor_qedit", copies[0], 'RoutedBy="someone"', user=user)
    pool.run("condor_qedit", copies[1], 'RouteName="wait"', 'RoutedFromJobId="9.9"', user=user)
    pool.run("condor_qedit", originals[2], 'Managed="Schedd"', user=user)
    assert finished(pool, copies[2])["JobStatus"] == 3
    wait_until(lambda: router.metric("evrouter_jobs_routed_total") == 4)
    wait_until(lambda: router.metric("evrouter_pairs", route="small", state="idle") == 3)
    assert len(pool.jobs("EvrouterRoutingId isnt undefined && JobStatus == 1")) == 3
    wait_for(pool, copies[0], RoutedBy="jobrouter")
    wait_for(pool, copies[1], RouteName="small", RoutedFromJobId=originals[1])
    router.stop()
    router.start()
    wait_until(lambda: router.metric("evrouter_waiting_jobs", reason="max_jobs") == 3)
    assert router.metric("evrouter_jobs_routed_total") == 0


@pytest.mark.parametrize("stop", ["stop", "kill"])
@pytest.mark.parametrize("source", ["", NO_QUEUE_LOG], ids=["log", "queries"])
def test_nor_does_editing_them_while_the_router_is_down(make_pool, start_router, source, stop):
    pool = make_pool(ROUTES + route("small", "MaxJobs = 3") + source)
    user, router = pool.users[0], start_router(pool)
    originals = pool.submit(job("small"), count=5)
    copies = [copy_of(pool, each) for each in originals[:3]]
    if stop == "kill":
        ledger = state_folder(pool) / "copies.json"
        wait_until(lambda: ledger.exists() and ledger.read_text().count("small") == 3)
    getattr(router, stop)()
    pool.run("condor_qedit", copies[0], "RoutedBy=undefined", "RoutedFromJobId=1", user=user)
    pool.run("condor_qedit", copies[1], 'RouteName="wait"', user=user)
    pool.run("condor_qedit", copies[2], f'RoutedFromJobId="{originals[4]}"', user=user)
    pool.run("condor_qedit", originals[0], "RoutedToJobId=undefined", user=user)
    router.start()
    for original, copy in zip(originals, copies, strict=False):
        wait_for(pool, copy, RoutedBy="jobrouter", RouteName="small", RoutedFromJobId=original)
    wait_until(lambda: router.metric("evrouter_waiting_jobs", reason="max_jobs") == 2)
    assert every_copy(pool) == originals[:3]


@pytest.mark.parametrize("source", ["", NO_QUEUE_LOG], ids=["log", "queries"])
def test_forged_events_change_nothing(make_pool, start_router, source):
    pool = make_pool(ROUTES + source)
    victim, other = pool.users[:2]
    start_router(pool)
    [original] = pool.submit(job(), user=victim)
    copy = copy_of(pool, original)
    forged = "".join(
        f'"...", nl, "{code} ({int(float(each)):03}.000.000) 01/02 09:00:00 Job was aborted.", nl, '
        for code in ("005", "009")
        for each in (original, copy)
    )
    notes = f'+nl = eval("\\"\\n\\"")\n+SubmitEventUserNotes = strcat("x", nl, {forged}"x")\n'
    copy_of(pool, pool.submit(job(extra=notes), user=other)[0])
    assert 9 in events(pool.dir / "log/EventLog", copy)
    wait_for(pool, original, JobStatus=1, RoutedToJobId=copy, Managed="External")
    assert events(pool.home(victim) / "job.log", original) == [0]


def test_hook_output_has_only_the_owners_rights(make_pool, start_router):
    pool = make_pool(ROUTES + "PROTECTED_JOB_ATTRS = Quota")
    user, other = pool.users[:2]
    pose = (
        f"""echo 'Owner = "{other}"'; echo 'User = "{other}@localhost"'; echo 'OsUser = "root"'"""
    )
    pose += """; echo 'RoutedFromJobId = "9.9"'; echo 'AuthTokenSubject = "admin"'"""
    add_hooks(
        pool,
        "K",
        translate=f"{ECHO_AD}; ({pose}) | sed 1,2d",
        update="echo Quota = 9",
        finalize=f"{pose}; echo Quota = 9; echo Fine = 1",
    )
    pool.configure("EVROUTER_UPDATE_INTERVAL = 0.1")
    router = start_router(pool)
    gate = pool.script("gate", GATE)
    [original] = pool.submit(job("run", extra=f"executable = {gate}\n{keyword('K')}"), user=user)
    wait_until(lambda: "protected attribute Quota" in router.log)  # of the update hook
    (pool.home() / "go").touch()
    ad = finished(pool, original)
    copy = finished(pool, ad["RoutedToJobId"])
    assert (ad["Owner"], ad.get("Quota"), ad["Fine"]) == (user, None, 1)
    assert (copy["Owner"], copy["User"]) == (user, f"{user}@localhost")
    assert (copy["RoutedFromJobId"], copy.get("AuthTokenSubject")) == (original, None)
    assert "Quota" not in copy
    assert "hook output refused: it sets Owner" in router.log


def test_mirrored_values_of_a_job_have_only_the_owners_rights(make_pool, start_router):
    batch = make_pool(IMPERSONATE)
    protected = "PROTECTED_JOB_ATTRS = ChirpQuota RemoteUserCpu Managed\n"
    pool = make_pool(ROUTES + protected + f"JOB_ROUTER_SCHEDD2_SPOOL = {batch.dir}/spool")
    start_router(pool)
    [original] = pool.submit(job())
    values = ("ChirpQuota=9", "ChirpFine=1", "RemoteUserCpu=5")
    batch.run("condor_qedit", copy_of(pool, original, destination=batch), *values)
    assert "ChirpQuota" not in wait_for(pool, original, ChirpFine=1, RemoteUserCpu=5)


def test_a_forged_pending_edit_has_only_the_owners_rights(make_pool, start_router):
    pool = make_pool(ROUTES + "PROTECTED_JOB_ATTRS = Quota")
    start_router(pool)
    journal = b'{"Quota": "9"}'.hex()
    [original] = pool.submit(job("nothing", extra=f'+EvrouterPendingEdit = "jobrouter:{journal}"'))
    assert "Quota" not in wait_for(pool, original, EvrouterPendingEdit=None)


def test_a_path_of_the_jobs_choosing_is_never_read_as_root(make_pool, start_router):
    box = "JobShouldBeSandboxed = true\n"
    shared = box + "UseSharedX509UserProxy = true\nSharedX509UserProxy = Path"
    pool = make_pool(ROUTES + route("box", box) + route("proxy", shared))
    secret, fifo = pool.dir / "root-only", pool.home() / "fifo"
    secret.write_text("secret")
    secret.chmod(0o600)
    pool.run("mkfifo", "-m", "666", fifo, user=pool.users[0])
    start_router(pool)
    refused = [
        pool.submit(job("proxy", extra=f'+Path = "{path}"'))[0]
        for path in (secret, fifo, "/dev/zero")
    ]
    refused += pool.submit(
        job("box", extra=f'should_transfer_files = yes\n+TransferInput = "{secret}"')
    )
    reasons = [
        wait_until(lambda each=each: pool.job(each).get("EvrouterReason")) for each in refused
    ]
    assert ["Permission denied" in reason for reason in reasons] == [True, False, False, True]
    assert all("regular file" in reason for reason in reasons[1:3])
    copy_of(pool, pool.submit(job(), user=pool.users[1])[0])


def test_a_jobs_text_cannot_forge_a_log_line_or_steer_a_terminal(make_pool, start_router):
    pool = make_pool(ROUTES + "EVROUTER_HOOK_ATTEMPTS = 1")
    add_hooks(pool, "K", translate=r"printf 'a\n2027 INFO job=7.0 forged\033[2J\377' >&2; exit 1")
    router = start_router(pool)
    [original] = pool.submit(job(extra=keyword("K")))
    assert wait_for(pool, original, Managed="Schedd")["EvrouterReason"].endswith("forged?[2J?")
    assert "\033" not in router.log
    assert not any(line.startswith("2027 INFO") for line in router.log.splitlines())


def test_claim_ids_reach_no_hook_and_no_log(make_pool, start_router):
    pool = make_pool(ROUTES + route("pool", "SET Requirements true"), startds=1)
    pool.configure(
        "JOB_ROUTER_HOOK_KEYWORD = K\nEVROUTER_UPDATE_INTERVAL = 0.2\nK_ATTRS_TO_COPY = ClaimId"
    )
    add_hooks(pool, "K", update="cat >> seen", finalize="cat >> seen", cleanup="cat >> seen")
    router = start_router(pool, "--verbose")
    seen = pool.home() / "seen"
    gate = pool.script("gate", f"cd {pool.home()}; {GATE}")
    [original] = pool.submit(job("pool", extra=f"executable = {gate}"))
    wait_until(lambda: seen.exists() and "JobStatus = 2" in seen.read_text().splitlines(), 90)
    (pool.home() / "go").touch()
    finished(pool, original, 90)
    queue_log = (pool.dir / "spool/job_queue.log").read_text()
    secret = queue_log.split(' ClaimId "')[1].split('"\n')[0][-20:]
    assert secret not in seen.read_text() + router.log


def test_osuser_cannot_make_the_router_act_as_another(make_pool, start_router, condor23):
    pool = make_pool(ROUTES, release=condor23)
    add_hooks(pool, "K", translate=f"{ECHO_AD}; echo RanAs = $(id -u)")
    start_router(pool)
    [original] = pool.submit(job(extra=f'+OsUser = "{pool.users[1]}"\n' + keyword("K")))
    copy = pool.job(copy_of(pool, original))
    assert (copy["RanAs"], copy.get("OsUser")) == (pool.home().stat().st_uid, None)


def test_a_forged_pair_takes_no_capacity_from_other_users(make_pool, start_router):
    pool = make_pool(ROUTES + "JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE = 1")
    router = start_router(pool)
    claim = '+Managed = "External"\n+ManagedManager = "jobrouter"\nqueue\n'
    unclaim = "+Managed = undefined\n+ManagedManager = undefined\n"
    forged, _ = pool.submit(
        job("nothing", extra=claim) + posing_as_copy_of("1.0") + unclaim + "queue"
    )
    wait_for(pool, forged, RoutedToJobId="1.1")
    assert router.metric("evrouter_pairs", route="wait") == 0
    router.stop()
    router.start()
    copy_of(pool, pool.submit(job(), user=pool.users[1])[0])


def test_odd_attributes_harm_neither_the_daemon_nor_other_users(make_pool, start_router):
    pool = make_pool(ROUTES + route("full", "MaxJobs = 0") + "EVROUTER_RESYNC_INTERVAL = 0.5")
    router = start_router(pool)
    [waiting] = pool.submit(job("full"))
    pool.run("condor_qedit", waiting, f"EnteredCurrentStatus=-{'9' * 400}", 'RoutedBy="a"+"b"')
    [chatty] = pool.submit(job())
    copy = copy_of(pool, chatty)
    pool.run("condor_qedit", copy, *(f"Chirp{n}={n}" for n in range(3000)))
    copy_of(pool, pool.submit(job(), user=pool.users[1])[0])
    queries = "evrouter_schedd_call_duration_seconds_count"
    before = router.metric(queries, call="query")
    wait_until(lambda: router.metric(queries, call="query") > before + 6)
    assert router.metric("evrouter_log_usable") == 2
    assert router.metric("evrouter_waiting_jobs", reason="max_jobs") == 1
    wait_for(pool, chatty, 90, Chirp999=999)


def test_expressions_that_explode_stop_no_job(make_pool, start_router):
    pool = make_pool(ROUTES + route("sized", "EVALSET Size A0\nMaxJobs = 900\nMaxIdleJobs = 900"))
    user, other = pool.users[:2]
    router = start_router(pool)
    bomb = f"+A0 = {BOMBS['replaceAll']['A0']}\n"
    [failing] = pool.submit(job("sized", extra=bomb), user)
    assert "too much time" in wait_until(lambda: pool.job(failing).get("EvrouterReason"))
    [unmatched] = pool.submit(job(extra=f"{bomb}+Want = A0"), user)
    assert "too much time" in router.cli("explain", unmatched).stdout
    assert "too much time" in router.log
    sound = job("sized", extra='+A0 = size(regexps("b+", "abbc", "\\0"))')
    assert pool.job(copy_of(pool, pool.submit(sound, user)[0]))["Size"] == 2
    # These would keep the router busy for a quarter of an hour.
    pool.submit(job("sized", extra=bomb), user, count=500)
    pool.submit(job(extra=f"{bomb}+Want = A0"), user, count=500)
    copy_of(pool, pool.submit(sound, other, count=20)[-1])


def test_slow_but_sound_expressions_have_their_true_value_in_a_burst(make_pool, start_router):
    slow = '!regexp("[^ ]+[.]sif", Inputs)'
    shared = f"JOB_ROUTER_TRANSFORM_T @=end\nREQUIREMENTS {slow}\nSET Seen true\n@end\n"
    pool = make_pool(f"{ROUTES}JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = T\n{shared}")
    start_router(pool)
    files = ",".join(f"/data/run$(Process)/input_file_{n}.if" for n in range(150))
    originals = pool.submit(job(extra=f'+Inputs = "{files}"'), count=40)
    wait_until(lambda: len(every_copy(pool)) == len(originals), 120)
    assert len(pool.jobs("Seen")) == len(originals)
    assert pool.jobs("EvrouterFailures > 0") == []


@pytest.mark.parametrize("in_place", ["", "EditJobInPlace = true"], ids=["copy", "in place"])
def test_a_route_or_a_hook_that_sets_the_owner_is_refused(make_pool, start_router, in_place):
    pool = make_pool()
    user, other = pool.users[:2]
    pool.configure(route("sets", f'{in_place}\nSET Owner "{other}"') + route("plain", in_place))
    add_hooks(pool, "K", translate=f"""{ECHO_AD}; echo 'Owner = "{other}"'""")
    start_router(pool)
    for description in (job("sets"), job("plain", extra=keyword("K"))):
        ad = wait_for(pool, pool.submit(description, user)[0], EvrouterFailures=1, Owner=user)
        assert f'sets Owner to "{other}"' in ad["EvrouterReason"]
    assert every_copy(pool) == []
