"""What a factory sees of a CE, for each batch system and each way of starting evrouter."""

import time

import pytest

from tests.harness import wait_until
from tests.site.ce import MANAGERS, PAGE, Ce, on_one_site

SITES = [
    on_one_site(f"{batch}-{manager}", (batch, manager))
    for batch in ("slurm", "condor")
    for manager in MANAGERS
]
FROM_THE_SITE = ("PILOT_SCRATCH", "CONDORCE_COLLECTOR_HOST", "FROM_FACTORY")


@pytest.fixture(scope="module", params=SITES)
def prepared(request, boot):
    with boot(request.param[0]) as host:
        ce = Ce(host, *request.param)
        ce.prepare()
        yield ce


@pytest.fixture(scope="module")
def stock_pilot(prepared):
    """One that the stock router routed, and that is running at the swap."""
    pilot = prepared.factory.submit()
    pilot.wait_running()
    return pilot


@pytest.fixture(scope="module")
def ce(prepared, stock_pilot):
    check, dry_run = PAGE["2. Check your routes"]
    prepared.host.run(check)
    prepared.host.run(f"""
        timeout --preserve-status 120 {dry_run.strip()} > dry-run.log 2>&1 &
        until grep 'following the queue' dry-run.log; do kill -0 $! && sleep 0.5 || exit 1; done
        kill -INT $! && wait $!
    """)
    prepared.swap()
    yield prepared
    assert "Traceback" not in prepared.log()


def test_a_running_pilot_is_taken_over(ce, stock_pilot):
    assert stock_pilot.job in ce.follow("4. See that it works").split()
    assert ce.health() == "ok"
    stock_pilot.finish()


def test_condor_ce_trace_succeeds(ce):
    [trace] = PAGE["Send a test job"]
    assert ce.factory.run(trace).endswith("Job was successful")


def test_a_pilot_gets_the_sites_settings_and_a_renewed_proxy(ce, stock_pilot):
    pilot = ce.factory.submit()
    pilot.wait_running()
    ours, stocks = pilot.environment(), stock_pilot.environment()
    assert ours["PILOT_SCRATCH"] == "/scratch/site"
    assert [ours[name] for name in FROM_THE_SITE] == [stocks[name] for name in FROM_THE_SITE]
    assert {"condor": "_CONDOR_SLOT", "slurm": "SLURM_JOB_ID"}[ce.batch] in ours

    expiry = pilot.renew_proxy()
    ce.host.wait(f"grep '{expiry}' {pilot.reports}.proxy", 120)
    pilot.finish()


def test_a_drain_stops_new_pilots_and_lets_running_ones_finish(ce):
    def limit():
        [route] = ce.ask("status")["routes"]
        return route["max_jobs"]

    running = ce.factory.submit()
    running.wait_running()
    ce.follow("Drain the CE")
    wait_until(lambda: limit() == 0, 15)
    waiting = ce.factory.submit()
    waiting.wait_for("JobStatus == 1")
    running.finish()
    time.sleep(3)
    assert waiting.attribute("RoutedToJobId") == "undefined"
    assert "MaxJobs" in ce.host.run(f"condor_ce_evrouter explain {waiting.job}")

    ce.follow("End the drain")
    waiting.finish()


def test_the_stock_router_takes_its_pilots_back(ce):
    ours = ce.factory.submit()
    ours.wait_running()
    ce.roll_back()
    new = ce.factory.submit()
    ours.finish()
    new.finish()
    ce.swap()
