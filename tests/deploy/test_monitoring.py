"""A real Prometheus scrapes a working router, and answers for the dashboards and the alerts."""

import math
import re
import subprocess
import time
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.deploy.prometheus_server import scraping
from tests.deploy.scene import DASHBOARDS, PANELS, Scene
from tests.harness import Pool, Router, wait_until
from tests.support.routing import ROUTES, job, route

DOCS = Path(__file__).parents[2] / "docs/monitoring.md"
FAILS_ONCE = "[ $EVROUTER_ATTEMPT -gt 1 ] || exit 1\nsed '1,/^------$/d'"
# Jobs that run to their end, that fit on the full route, and that wait for it.
RUN, FIT, WAIT = 3, 2, 4


@pytest.fixture(scope="module")
def scene(condor, tmp_path_factory):
    began = time.time()
    with Pool(condor, ROUTES + route("full", f"MaxJobs = {FIT}\nMaxIdleJobs = {4 * FIT}")) as pool:
        pool.configure(f"SITE_HOOK_TRANSLATE_JOB = {pool.script('translate', FAILS_ONCE)}")
        pool.configure("JOB_ROUTER_HOOK_KEYWORD = SITE")
        router = Router(pool)
        try:
            router.start()
            with scraping(router.address, tmp_path_factory.mktemp("prometheus")) as prometheus:
                pool.submit(job("run"), count=RUN)
                pool.submit(job("full"), count=FIT + WAIT)
                wait_until(lambda: router.metric("evrouter_jobs_finished_total") == RUN, 60)
                wait_until(lambda: router.metric("evrouter_pairs", state="idle") == FIT)
                wait_until(lambda: router.metric("evrouter_pairs") == FIT)
                yield Scene.at_next_scrape(router, prometheus, began)
        finally:
            if router.running:
                router.stop()


def test_promtool_accepts_a_real_scrape(scene):
    scrape = scene.router.get("/metrics").text
    done = subprocess.run(
        ["promtool", "check", "metrics"], input=scrape, capture_output=True, text=True
    )
    assert "evrouter_hook_failures_total{" in scrape
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_docs_list_every_metric_with_its_type_and_labels(scene):
    rows = re.findall(r"(?m)^\| `(\w+)` \| (counter|gauge|histogram) \|([^|]*)\|", DOCS.read_text())
    documented = {name: (kind, set(re.findall(r"\w+", labels))) for name, kind, labels in rows}
    scraped = {
        family.name + "_total" * (family.type == "counter"): (
            family.type,
            {label for sample in family.samples for label in sample.labels} - {"le"},
        )
        for family in text_string_to_metric_families(scene.router.get("/metrics").text)
    }
    assert documented == scraped


def test_the_docs_list_every_value_of_the_fixed_labels(scene):
    fixed = ("state", "outcome", "reason", "limit", "log", "result", "call")
    samples = scene.router.samples()
    values = {value for each in samples for label, value in each.labels.items() if label in fixed}
    assert values <= set(re.findall(r"`(\w+)`", DOCS.read_text()))


@pytest.mark.parametrize("title", PANELS)
def test_every_query_of_a_panel_gives_numbers_with_the_labels_of_its_legend(scene, title):
    for target in PANELS[title]["targets"]:
        result = scene.prometheus.query(scene.expand(target["expr"]), time=scene.end)
        assert any(math.isfinite(value) for _, value in result), target["expr"]
        # A label that the legend leaves out would make lines that cannot be told apart.
        legend = set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"]))
        assert all(labels.keys() - {"__name__", "job"} == legend for labels, _ in result)


def test_the_variables_offer_this_routers_names(scene):
    offered = {}
    for variable in (each for board in DASHBOARDS for each in board["templating"]["list"][1:]):
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        match = {"match[]": scene.expand(series)}
        offered[variable["name"]] = scene.prometheus.api(f"label/{label}/values", **match)
    assert offered == {
        "instance": [scene.router.address],
        "route": ["(deleted)", "full", "run", "wait"],
        "keyword": ["SITE"],
    }


def test_the_overview_counts_the_jobs_that_were_submitted(scene):
    expected = {"Routed": RUN + FIT, "Completed": RUN, "Pairs": FIT, "Waiting": WAIT}
    for title, count in (expected | {"Daemon": 1, "Routes": 3, "Stuck": 0, "Faults": 0}).items():
        assert scene.shown(f"overview/{title}") == {title: pytest.approx(count)}
    assert scene.shown("overview/Routed", route="full") == {"Routed": pytest.approx(FIT)}
    assert scene.shown("overview/Pairs by state")["idle"] == FIT
    assert scene.shown("overview/Waiting jobs by reason")["max_jobs"] == WAIT
    assert scene.shown("overview/Waiting jobs by route") == {"full": WAIT, "run": 0, "wait": 0}
    assert scene.shown("overview/Idle copies")["full"] == FIT
    assert scene.shown("overview/Copies started")["run"] == pytest.approx(RUN / scene.seconds)
    assert scene.shown("overview/Oldest waiting job")["max_jobs"] > 0
    assert scene.shown("overview/Use of MaxJobs") == {"full": 1, "run": 0, "wait": 0}
    assert scene.shown("overview/Use of MaxIdleJobs")["full"] == 0.25
    assert scene.shown("overview/Jobs routed")["run"] == pytest.approx(RUN / scene.seconds)


def test_the_hooks_dashboard_counts_one_failure_and_one_retry_a_job(scene):
    jobs = RUN + FIT
    for title, count in {"Attempts": 2 * jobs, "Failed": jobs, "Retried": jobs}.items():
        assert scene.shown(f"hooks/{title}", keyword="SITE") == {title: pytest.approx(count)}
    assert scene.shown("hooks/Failure ratio") == {"SITE translate": pytest.approx(0.5)}
    reasons = scene.shown("hooks/Failures by reason")
    assert [reason for reason, value in reasons.items() if value] == ["translate exit"]
    assert scene.shown("hooks/Attempts", keyword="OTHER") == {}


def test_the_alert_rules_read_real_series_and_notice_only_the_failing_hook_and_idle_copies(scene):
    def rules():
        return scene.prometheus.api("rules", type="alert")["groups"][0]["rules"]

    def active():
        return {
            (alert["labels"]["alertname"], alert["labels"].get("route")): alert
            for alert in scene.prometheus.alerts()
        }

    # The rules may be an evaluation behind the last scrape.
    expected = {("EvrouterHookFailures", None), ("EvrouterCopiesNotStarting", "full")}
    alerts = wait_until(lambda: (now := active()).keys() == expected and now)
    for rule in rules():
        assert rule["health"] == "ok"
        for name in re.findall(r"evrouter[_:]\w+", rule["query"]):
            assert scene.prometheus.query(name), name
    alert = alerts["EvrouterHookFailures", None]
    assert "translate hook of SITE fail on 127." in alert["annotations"]["description"]
