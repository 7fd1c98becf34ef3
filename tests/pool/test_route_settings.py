"""The settings of a route beyond its limits."""

import base64
import itertools
import json
import shutil
import time
from functools import partial

import pytest

from tests.harness import wait_until
from tests.harness.releases import major_version
from tests.support.hooks import ECHO_AD, add_hooks, keyword
from tests.support.routing import ROUTES, copy_of, every_copy, finished, job, route, wait_for

IN_PLACE = 'EditJobInPlace = true\nSET Want "done"\nEVALSET Edits (Edits ?: 0) + 1\nDELETE Rank\n'
SANDBOXED = "SET Requirements true\nJobShouldBeSandboxed = true\n"
TRANSFER = "should_transfer_files = yes\nwhen_to_transfer_output = on_exit\n"


@pytest.mark.main_path
def test_an_edit_in_place_changes_the_job_once_and_makes_no_copy(make_pool, start_router):
    pool = make_pool(route("edit", IN_PLACE))
    add_hooks(pool, "K", translate=f"{ECHO_AD}; echo Hooked = 1")
    router = start_router(pool)
    [plain], [hooked] = pool.submit(job("edit")), pool.submit(job("edit", extra=keyword("K")))
    for original in (plain, hooked):
        ad = wait_for(pool, original, Want="done", Edits=1, Rank=None)
        assert "Managed" not in ad
    assert ad["Hooked"] == 1
    assert every_copy(pool) == []
    wait_until(lambda: router.metric("evrouter_jobs_finished_total", outcome="edited") == 2)


def test_max_idle_jobs_and_the_polling_period_brake_edits(make_pool, start_router):
    # The job still matches after its edit, which must not start a loop.
    body = "EditJobInPlace = true\nMaxIdleJobs = 3\nEVALSET Edits (Edits ?: 0) + 1"
    pool = make_pool(route("edit", body) + "JOB_ROUTER_POLLING_PERIOD = 2")
    start_router(pool)
    started = time.monotonic()
    pool.submit(job("edit"), count=7)
    wait_until(lambda: len(pool.jobs("Edits >= 1")) == 7)
    edits = sum(ad["Edits"] for ad in pool.jobs())
    assert edits <= 3 * (1 + (time.monotonic() - started) // 2)


def test_an_edit_that_the_schedd_refuses_changes_nothing(make_pool, start_router):
    pool = make_pool(route("edit", IN_PLACE + "SET Fixed 2") + "IMMUTABLE_JOB_ATTRS = Fixed")
    start_router(pool)
    [original] = pool.submit(job("edit", extra="+Fixed = 1"))
    ad = wait_for(pool, original, EvrouterFailures=1, Want="edit", Edits=None, Fixed=1, Rank=0)
    assert "immutable attribute Fixed" in ad["EvrouterReason"]


def test_failures_throttle_a_route_and_users_own_actions_do_not(make_pool, start_router):
    body = "SET Requirements true\nJobFailureTest = ExitCode != 0\nFailureRateThreshold = 0.2"
    config = route("bad", body, universe="scheduler") + "EVROUTER_THROTTLE_INTERVAL = 4\n"
    pool = make_pool(ROUTES + config + "JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE = 100")
    router = start_router(pool)
    originals = pool.submit(job(), count=100)
    copy_of(pool, originals[-1])
    pool.run("condor_hold", *originals[:50])
    pool.run("condor_rm", *originals[50:])
    wait_until(lambda: router.metric("evrouter_jobs_finished_total", route="wait") == 100)
    finished_as = partial(router.metric, "evrouter_jobs_finished_total")
    assert (finished_as(outcome="held"), finished_as(outcome="removed")) == (50, 50)
    assert not any(ad.get("EvrouterFailures") for ad in pool.jobs())
    pool.submit(job("bad", extra="executable = /bin/false"), count=10)
    wait_until(lambda: router.metric("evrouter_route_throttled", route="bad"))
    pool.submit(job("bad", extra="executable = /bin/true"), count=10)
    wait_until(lambda: router.metric("evrouter_waiting_jobs", reason="throttled"))
    assert router.metric("evrouter_route_throttled", route="wait") == 0
    wait_until(lambda: finished_as(outcome="failed") == 10)
    wait_until(lambda: router.metric("evrouter_jobs_finished_total", outcome="completed") == 10, 90)


@pytest.mark.main_path
def test_a_sandboxed_copy_gets_input_and_credentials_and_returns_output(
    make_pool, start_router, condor
):
    # Debian's 23.9 cannot delegate this proxy, not even for condor_submit, so there it is copied.
    delegate = f"DELEGATE_JOB_GSI_CREDENTIALS = {major_version(condor) > 23}"
    pool = make_pool(ROUTES + delegate, startds=1)
    proxy, tokens = pool.dir / "spool/shared-proxy", pool.home()
    subject = "/CN=shared"
    pem = pool.run(
        shutil.which("openssl"),
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        subject,
        "-keyout",
        "-",
    )
    key, _, certificate = pem.stdout.partition("-----BEGIN CERTIFICATE")
    proxy.write_text(f"-----BEGIN CERTIFICATE{certificate}{key}")
    body = f'{SANDBOXED}UseSharedX509UserProxy = true\nSharedX509UserProxy = "{proxy}"\n'
    pool.configure(
        route("box", body + 'SendIDTokens = "pilot"')
        + f"""
JOB_ROUTER_CREATE_IDTOKEN_NAMES = pilot
JOB_ROUTER_CREATE_IDTOKEN_pilot @=end
  sub = "pilot@site"
  lifetime = 900
  scope = "ADVERTISE_STARTD, READ"
  dir = "{tokens}"
  filename = "pilot.token"
  owner = "{pool.users[0]}"
@end
"""
    )
    start_router(pool)
    (pool.home() / "input").write_text("data\n")
    script = pool.script(
        "use", 'cat input > result; cp pilot.token seen; head -1 "$X509_USER_PROXY"'
    )
    extra = f"executable = {script}\n{TRANSFER}transfer_input_files = input\noutput = out\n"
    [original] = pool.submit(job("box", extra=extra))
    assert finished(pool, original)["ExitCode"] == 0
    copy = finished(pool, pool.history(original)["RoutedToJobId"])
    assert (copy["SUBMIT_Iwd"], copy["x509userproxysubject"]) == (str(pool.home()), subject)
    assert (pool.home() / "result").read_text() == "data\n"
    assert "BEGIN CERTIFICATE" in (pool.home() / "out").read_text()
    claims = json.loads(
        base64.urlsafe_b64decode((pool.home() / "seen").read_text().split(".")[1] + "==")
    )
    assert (claims["sub"], claims["exp"] - claims["iat"]) == ("pilot@site", 900)
    assert claims["scope"] == "condor:/ADVERTISE_STARTD condor:/READ"
    written = tokens / "pilot.token"
    assert (written.owner(), written.stat().st_mode & 0o777) == (pool.users[0], 0o600)


def test_default_tokens_are_sent_and_refreshed(make_pool, start_router):
    pool = make_pool(ROUTES + route("none", "SendIDTokens =") + route("odd", 'SendIDTokens = "x"'))
    token = pool.dir / "t"
    pool.configure(
        f'JOB_ROUTER_CREATE_IDTOKEN_NAMES = t\nJOB_ROUTER_CREATE_IDTOKEN_t = dir = "{pool.dir}"\n'
        "JOB_ROUTER_SEND_ROUTE_IDTOKENS = t\nJOB_ROUTER_IDTOKEN_REFRESH = 1"
    )
    start_router(pool)
    first = token.read_text()
    sent, unsent, odd = (pool.submit(job(want))[0] for want in ("wait", "none", "odd"))
    assert pool.job(copy_of(pool, sent))["TransferInput"] == str(token)
    assert "TransferInput" not in pool.job(copy_of(pool, unsent))
    assert "does not list x" in wait_for(pool, odd, EvrouterFailures=1)["EvrouterReason"]
    wait_until(lambda: token.read_text() != first)


def test_a_sandbox_with_a_missing_file_fails_alone_and_leaves_no_copy(make_pool, start_router):
    pool = make_pool(ROUTES + route("box", "JobShouldBeSandboxed = true"))
    start_router(pool)
    [bad] = pool.submit(job("box", extra=TRANSFER + '+TransferInput = "missing"'))
    [good] = pool.submit(job("box", extra=TRANSFER))
    wait_for(pool, copy_of(pool, good), JobStatus=1)
    assert "missing" in wait_for(pool, bad, Managed="Schedd")["EvrouterReason"]
    assert pool.jobs(f'RoutedFromJobId == "{bad}" && JobStatus != 3') == []


def test_a_job_avoids_where_it_failed_and_cools_down(make_pool, start_router):
    routes = "".join(route(name, requirements='LastRouteName2 =!= "b"') for name in "ab")
    pool = make_pool(routes + "EVROUTER_COOL_DOWN = 1")
    router = start_router(pool)
    [original] = pool.submit(job())
    copy, taken, waits = None, [], []
    for number in itertools.islice(itertools.count(1), 4):
        copy = copy_of(pool, original, other_than=copy)
        ad = pool.job(copy)
        taken.append((ad["RouteName"], ad.get("LastMatchName0")))
        pool.run("condor_qedit", copy, "LastMatchName0", f'"node{number}"')
        pool.run("condor_rm", copy)
        waits.append(wait_for(pool, original, EvrouterFailures=number)["EvrouterRetryAfter"])
    assert taken == [("a", None), ("b", "node1"), ("a", "node2"), ("b", "node3")]
    assert waits[0] == 0 < waits[1] <= waits[2] - 1 <= waits[3] - 4
    ad = wait_for(pool, original, Managed="Schedd")
    assert [ad.get(f"LastRouteName{age}") for age in range(4)] == ["b", "a", "b", None]
    assert router.metric("evrouter_jobs_routed_total") == 4


def test_a_job_waits_for_a_token_that_cannot_be_made_yet(make_pool, start_router):
    pool = make_pool(ROUTES + route("token", 'SendIDTokens = "t"') + "EVROUTER_COOL_DOWN = 0.2")
    folder = pool.dir / "later"
    pool.configure(
        f'JOB_ROUTER_CREATE_IDTOKEN_NAMES = t\nJOB_ROUTER_CREATE_IDTOKEN_t = dir = "{folder}"'
    )
    router = start_router(pool)
    [waiting], [other] = pool.submit(job("token")), pool.submit(job())
    copy_of(pool, other)
    assert "token t was not written" in wait_until(lambda: pool.job(waiting).get("EvrouterReason"))
    assert "token t was not written" in router.get("/healthz").text
    assert pool.copies(waiting) == []
    folder.mkdir()
    assert pool.job(copy_of(pool, waiting))["TransferInput"] == str(folder / "t")
    assert (folder / "t").exists() and router.get("/healthz").text == "ok\n"
