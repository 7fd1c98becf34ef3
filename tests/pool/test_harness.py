"""The throw-away pool behaves as a site's pool does, where the other tests rely on it."""

import sys

import pytest

from tests.harness import wait_until
from tests.support.factories import MakePool

SLEEPER = "executable = /bin/sleep\narguments = 600\n"


@pytest.mark.main_path
def test_jobs_run_as_their_owner_on_the_machine_they_ask_for(make_pool: MakePool) -> None:
    pool = make_pool(startds=2)
    user = pool.users[-1]
    script = pool.script("who", "id -un")
    [job] = pool.submit(
        f'executable = {script}\noutput = out\nrequirements = Machine == "node2"', user=user
    )
    ad = wait_until(lambda: pool.history(job), 60)
    assert ad["LastRemoteHost"].endswith("@node2")
    assert (pool.home(user) / "out").read_text() == f"{user}\n"


@pytest.mark.main_path
@pytest.mark.two_accounts
def test_only_the_administrator_edits_the_jobs_of_others(make_pool: MakePool) -> None:
    pool = make_pool()
    [job] = pool.submit(SLEEPER)
    edit = f"import htcondor2; htcondor2.Schedd().edit(['{job}'], 'Edited', '1')"
    pool.run(sys.executable, "-c", edit)
    refused = pool.run("condor_qedit", job, "Edited", "2", user=pool.users[1], check=False)
    assert refused.returncode != 0
    assert pool.raw(job)["Edited"] == "1"


def test_inherited_settings_are_ignored(
    make_pool: MakePool, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("CONDOR_CONFIG", "/nonexistent")
    monkeypatch.setenv("_condor_SPOOL", "/nonexistent")
    pool = make_pool()
    assert pool.run("condor_config_val", "SPOOL").stdout == f"{pool.dir}/spool\n"


def test_the_queue_outlives_the_schedd(make_pool: MakePool) -> None:
    pool = make_pool()
    jobs = pool.submit(SLEEPER, count=2)
    pids = {pool.schedd_pid}
    for kill in (False, True):
        pool.restart_schedd(kill)
        pids.add(pool.schedd_pid)
    pool.stop_schedd()
    pool.start_schedd()
    assert len(pids | {pool.schedd_pid}) == 4
    assert len(pool.jobs()) == len(jobs) == 2


def test_the_stock_router_routes(make_pool: MakePool) -> None:
    pool = make_pool(
        "JOB_ROUTER_POLLING_PERIOD = 1\nJOB_ROUTER_ROUTE_NAMES = all\n"
        "JOB_ROUTER_ROUTE_all @=end\nUNIVERSE vanilla\nREQUIREMENTS true\n@end"
    )
    [job] = pool.submit(SLEEPER)
    pool.start_stock_router()
    [copy] = wait_until(lambda: pool.copies(job))
    pool.stop_stock_router()
    assert copy["RouteName"] == "all"
