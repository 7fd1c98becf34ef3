"""deploy/htcondor's files, on a schedd that runs no job itself."""

from pathlib import Path

import pytest

from tests.harness import wait_until
from tests.support.routing import ROUTES, copy_of, every_copy, finished, job

DROP_IN = Path(__file__).parents[2] / "deploy/htcondor/50-evrouter-event-log.conf"


def test_the_log_is_turned_on_and_rotates(make_pool, start_router):
    small = "EVENT_LOG_MAX_SIZE = 2000\n"
    pool = make_pool(f"EVENT_LOG =\n{DROP_IN.read_text()}{small}{ROUTES}")
    router = start_router(pool)
    originals = pool.submit(job(), count=20)
    wait_until(lambda: every_copy(pool) == sorted(originals))
    wait_until(lambda: router.metric("evrouter_events_read_total"))
    assert (pool.dir / "log/EventLog.old").exists()


def test_a_sites_own_log_is_left_alone(make_pool):
    pool = make_pool(f"EVENT_LOG = $(LOG)/Ours\nEVENT_LOG_MAX_SIZE = 12345\n{DROP_IN.read_text()}")
    values = pool.run("condor_config_val", "EVENT_LOG", "EVENT_LOG_MAX_SIZE").stdout.split()
    assert values == [str(pool.dir / "log/Ours"), "12345"]


@pytest.mark.two_accounts
@pytest.mark.main_path
def test_the_schedd_protects_a_copys_links_and_routing_goes_on(make_pool, start_router):
    pool = make_pool(DROP_IN.with_name("50-evrouter-links.conf").read_text() + ROUTES)
    originals = pool.submit(job(), count=2) + pool.submit(job("run"), count=2)
    start_router(pool)
    copy = copy_of(pool, originals[1])
    for name in ("RoutedBy", "RoutedFromJobId", "RouteName"):
        edit = pool.run("condor_qedit", copy, f'{name}="x"', user=pool.users[0], check=False)
        assert edit.returncode == 1
    assert finished(pool, originals[-1])["ExitCode"] == 0
