"""The daemon writes with its own credentials, and opens files as the account of the job's user."""

import json

import pytest

from tests.harness import Router
from tests.harness.accounts import daemon_account
from tests.support.hooks import ECHO_AD, add_hooks
from tests.support.routing import (
    IMPERSONATE,
    NO_QUEUE_LOG,
    ROUTES,
    events,
    finished,
    job,
    route,
    wait_for,
)

pytestmark = pytest.mark.two_accounts

# Started by the schedd, from the folder that its files were sent to.
BOXED = route("box", "SET Requirements true\nJobShouldBeSandboxed = true", "scheduler")


def gateway_to(make_pool, batch, config=""):
    return make_pool(ROUTES + BOXED + config + f"JOB_ROUTER_SCHEDD2_SPOOL = {batch.dir}/spool\n")


def runs_in_a_sandbox(pool):
    extra = "executable = /bin/echo\narguments = done\noutput = out\nshould_transfer_files = yes"
    [original] = pool.submit(job("box", extra=extra))
    assert finished(pool, original)["ExitCode"] == 0
    out = pool.home() / "out"
    assert (out.read_text(), out.owner()) == ("done\n", pool.users[0])


def check(pool):
    return json.loads(Router(pool).cli("check", "--json").stdout)


@pytest.mark.main_path
def test_a_batch_schedd_may_let_only_the_daemons_write(make_pool, start_router):
    batch = make_pool(ROUTES + IMPERSONATE + f"ALLOW_WRITE = condor@* {daemon_account()}@*")
    pool = gateway_to(make_pool, batch)
    assert check(pool)["ok"]
    start_router(pool)
    runs_in_a_sandbox(pool)


def test_a_batch_schedd_may_take_only_the_systems_token(make_pool, start_router):
    only_tokens = "SCHEDD.SEC_WRITE_AUTHENTICATION_METHODS = IDTOKENS\nTRUST_DOMAIN = batch\n"
    batch = make_pool(ROUTES + IMPERSONATE + only_tokens)
    tokens = "SEC_CLIENT_AUTHENTICATION_METHODS = FS IDTOKENS\n"
    pool = gateway_to(
        make_pool, batch, tokens + "SEC_TOKEN_SYSTEM_DIRECTORY = $(LOCAL_DIR)/tokens\n"
    )
    assert not check(pool)["ok"]

    token = batch.run("condor_token_create", "-identity", f"{daemon_account()}@localhost").stdout
    (pool.dir / "tokens").mkdir(0o700, exist_ok=True)
    (pool.dir / "tokens/batch").touch(0o600)
    (pool.dir / "tokens/batch").write_text(token)
    assert check(pool)["ok"]
    start_router(pool)
    runs_in_a_sandbox(pool)


@pytest.mark.main_path
def test_a_schedd_that_will_not_take_a_users_copy_is_named_with_the_cure(make_pool, start_router):
    pool = gateway_to(make_pool, make_pool())
    for _ in ("with no job queued", "with one"):
        [error] = [each for each in check(pool)["findings"] if each["severity"] == "error"]
        assert error["where"] == "schedd2"
        assert "QUEUE_SUPER_USER_MAY_IMPERSONATE" in error["message"]
        [original] = pool.submit(job())
    start_router(pool)
    reason = wait_for(pool, original, EvrouterFailures=1, Managed="Schedd")["EvrouterReason"]
    assert "QUEUE_SUPER_USER_MAY_IMPERSONATE" in reason


@pytest.mark.parametrize("source", ["", NO_QUEUE_LOG], ids=["log", "queries"])
@pytest.mark.parametrize("owner_has_account", [True, False])
def test_a_generic_account_runs_the_hooks_and_writes_the_log(
    make_pool, start_router, source, owner_has_account
):
    pool = make_pool(ROUTES + source + "JOB_ROUTER_HOOK_KEYWORD = K")
    user, generic = pool.users[:2]
    pool.configure(f"AP_GENERIC_OS_USERS = {generic}\nALLOW_WRITE = *")
    owner = user if owner_has_account else "stranger"
    if not owner_has_account:
        (pool.dir / "map").write_text(f'FS "^{user}" stranger@localhost\n')
        pool.configure(f"CERTIFICATE_MAPFILE = {pool.dir}/map")
    pool.restart_schedd()
    add_hooks(pool, "K", translate=f"{ECHO_AD}; echo RanAs = $(id -u)")
    start_router(pool)
    log = pool.home(generic) / "job.log"
    pool.home(generic).chmod(0o777)
    pool.run("touch", log, user=generic)
    log.chmod(0o666)
    [original] = pool.submit(job("run", 2, f"initialdir = {log.parent}"), user)
    log.chmod(0o600)

    copy = finished(pool, finished(pool, original)["RoutedToJobId"])
    assert (copy["Owner"], copy["RanAs"]) == (owner, log.stat().st_uid)
    assert events(log, original) == [0, 1, 5]
