"""deploy/htcondor's event log settings, on a schedd that runs no job itself."""

from pathlib import Path

from tests.support.routing import ROUTES, every_copy, job
from tests.support.waiting import wait_until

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
