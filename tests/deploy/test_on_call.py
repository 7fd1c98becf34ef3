"""What someone on call sees in a real Prometheus, when things go wrong and when they only wait."""

import time
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.deploy.prometheus_server import scraping
from tests.deploy.scene import DASHBOARDS, Scene
from tests.harness import wait_until
from tests.support.routing import copy_of, job, route

CONSTRAINT = "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = Want isnt undefined\n"
TAG = "EditJobInPlace = true\nEditOnce = true\nSET Tagged true\n"


def alerts(prometheus):
    return {alert["labels"]["alertname"]: alert for alert in prometheus.alerts()}


def make_old(pool, *jobs):
    """As if they had been idle for an hour."""
    for each in jobs:
        pool.run("condor_qedit", each, "EnteredCurrentStatus", str(int(time.time()) - 3600))


def opened(link):
    parts = urlsplit(link)
    connection = HTTPConnection(parts.netloc, timeout=30)
    connection.request("GET", parts.path)
    with connection.getresponse() as response:
        assert (response.status, response.headers.get_content_type()) == (200, "text/html")
        return response.read().decode()


def test_every_runbook_link_opens_at_its_entry_while_the_daemon_is_down(
    make_pool, start_router, tmp_path
):
    router, began = start_router(make_pool()), time.time()
    with scraping(router.address, tmp_path) as prometheus:
        wait_until(lambda: alerts(prometheus).keys() == {"EvrouterNoRoutes"})
        router.stop()
        wait_until(lambda: alerts(prometheus).keys() == {"EvrouterAbsent"})
        scene = Scene(router, prometheus, time.time(), round(time.time() - began))
        assert scene.shown("overview/Daemon") == {"Daemon": 0}

        base = f"http://{prometheus.address}"
        links = {
            rule["name"]: rule["annotations"]["runbook"].replace("{{ $externalURL }}", base)
            for rule in prometheus.api("rules", type="alert")["groups"][0]["rules"]
        }
        sent = alerts(prometheus)["EvrouterAbsent"]["annotations"]["runbook"]
        assert sent == links["EvrouterAbsent"]
        for name, link in links.items():
            assert f'<h2 id="{urlsplit(link).fragment}">{name}</h2>' in opened(link)


def test_intended_waits_raise_no_alert_and_a_job_with_no_route_does(
    make_pool, start_router, tmp_path
):
    late = 'Want == "late" && time() - QDate > 1200'
    pool = make_pool(
        CONSTRAINT
        + route("full", "MaxJobs = 0")
        + route("paused")
        + route("share")
        + route("late", requirements=late)
        + route("away", "TakeBackAfter = 7200")
    )
    router = start_router(pool)
    router.cli("pause", "paused")
    router.cli("resume", "share", "--percent", "0.001")
    for want in ("full", "paused", "share", "late"):
        make_old(pool, *pool.submit(job(want)))
    copy_of(pool, *pool.submit(job("away")))
    for reason in ("max_jobs", "paused", "outside_share", "no_route"):
        age = "evrouter_waiting_oldest_age_seconds"
        wait_until(lambda: router.metric(age, reason=reason) >= 3600)  # noqa: B023
    assert router.metric("evrouter_unmatched_oldest_age_seconds") == 0

    with scraping(router.address, tmp_path) as prometheus:
        make_old(pool, *pool.submit(job("nowhere")))

        def raised():
            labels = (alert["labels"] for alert in prometheus.alerts())
            return [(each["alertname"], each.get("reason")) for each in labels]

        wait_until(lambda: raised() == [("EvrouterJobsWaiting", "no_route")])


def test_held_copies_and_a_faulty_configuration_raise_their_alerts(
    make_pool, start_router, tmp_path
):
    pool = make_pool(
        route("narrow", "MaxIdleJobs = 2")
        + route("slip", "EVALSET Site noSuchFunction(Owner)")
        + "EVROUTER_ROUTES_COMMAND = /bin/false\n"
        + "EVROUTER_ROUTES_COMMAND_INTERVAL = 0.5\nEVROUTER_ROUTES_COMMAND_TIMEOUT = 1\n"
    )
    router, began = start_router(pool), time.time()
    pool.run("condor_hold", copy_of(pool, *pool.submit(job("narrow"))))
    expected = {"EvrouterCopiesHeld", "EvrouterConfigErrors", "EvrouterGeneratedRoutesStale"}
    with scraping(router.address, tmp_path) as prometheus:
        wait_until(lambda: alerts(prometheus).keys() == expected)
        scene = Scene.at_next_scrape(router, prometheus, began)
        assert scene.shown("overview/Held copies")["narrow"] == 1
        faults = {kind for kind, count in scene.shown("overview/Faults by kind").items() if count}
        assert faults == {"configuration errors", "stale generated routes"}


def test_a_schedd_that_refuses_every_copy_raises_its_alert(make_pool, start_router, tmp_path):
    pool = make_pool(
        route("wait")
        + "SUBMIT_REQUIREMENT_NAMES = NoCopies\n"
        + "SUBMIT_REQUIREMENT_NoCopies = RoutedFromJobId is undefined\n"
    )
    router = start_router(pool)
    pool.submit(job(), count=3)
    with scraping(router.address, tmp_path) as prometheus:
        wait_until(lambda: alerts(prometheus).keys() == {"EvrouterScheddRefusesSubmits"})


def test_the_overview_shows_edits_take_backs_roll_outs_and_reloads(
    make_pool, start_router, tmp_path
):
    pool = make_pool(
        route("wait")
        + route("away", "TakeBackAfter = 1")
        + route("tag", TAG + "MaxIdleEditedJobs = 4")
    )
    router, began = start_router(pool), time.time()
    with scraping(router.address, tmp_path) as prometheus:
        router.cli("resume", "tag", "--first", "5")
        router.cli("resume", "away", "--percent", "99.9")
        pool.submit(job("tag"), count=2)
        pool.submit(job("away"))
        [original] = pool.submit(job("wait"))
        copy_of(pool, original)
        pool.run("condor_prio", "-p", "7", original)
        wait_until(lambda: router.metric("evrouter_edits_passed_on_total"))
        wait_until(lambda: router.metric("evrouter_jobs_finished_total", outcome="taken_back"))
        wait_until(lambda: router.metric("evrouter_jobs_routed_total", route="tag") == 2)
        scene = Scene.at_next_scrape(router, prometheus, began)
        assert scene.shown("overview/Roll-out by count")["tag"] == 3
        assert scene.shown("overview/Roll-out by share")["away"] == pytest.approx(0.999)
        assert scene.shown("overview/Use of MaxIdleEditedJobs")["tag"] == 0.5
        assert scene.shown("overview/Jobs taken back")["away"] > 0
        assert scene.shown("overview/Edits passed on")["wait"] > 0

        router.cli("undo", "tag", "--yes")
        reloaded = time.time()
        router.reload()
        wait_until(lambda: "reloaded" in router.log)
        scene = Scene.at_next_scrape(router, prometheus, began)
        assert scene.shown("overview/Edits undone")["tag"] > 0
        assert router.metric("evrouter_edits_undone_total") == 2
        assert router.metric("evrouter_edits_passed_on_total") == 1
        for dashboard in DASHBOARDS:
            [mark] = dashboard["annotations"]["list"]
            [(_, milliseconds)] = prometheus.query(scene.expand(mark["expr"]), time=scene.end)
            assert mark["useValueForTime"]
            assert reloaded <= milliseconds / 1000 <= scene.end
