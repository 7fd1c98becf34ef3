"""The alert rules, their promtool cases and their runbook."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from grafana.runbook import PAGE, runbook_page

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "deploy/prometheus"
RULES = yaml.safe_load((FOLDER / "evrouter.rules.yml").read_text())["groups"][0]["rules"]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}
CASES = yaml.safe_load((FOLDER / "evrouter.test.yml").read_text())["tests"]


@pytest.mark.parametrize(
    "arguments", ["check config prometheus.yml", "test rules evrouter.test.yml"]
)
def test_promtool_passes(arguments):
    command = ["promtool", *arguments.split()]
    done = subprocess.run(command, cwd=FOLDER, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_has_a_firing_and_a_quiet_case(name):
    firing = [
        sample["labels"]
        for case in CASES
        for check in case.get("promql_expr_test", [])
        if f'alertname="{name}", alertstate="firing"' in check["expr"]
        for sample in check["exp_samples"]
    ]
    quiet = [
        check
        for case in CASES
        for check in case.get("alert_rule_test", [])
        if check["alertname"] == name and not check["exp_alerts"]
    ]
    assert firing
    assert quiet
    for label in re.findall(r"\$labels\.(\w+)", ALERTS[name]["annotations"]["description"]):
        assert f'{label}="' in firing[0]


def test_every_alert_links_to_its_own_runbook_entry():
    entries = re.findall(r"(?m)^## (Evrouter\w+)$", (ROOT / "docs/runbook.md").read_text())
    assert entries == list(ALERTS)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook"].endswith(f"/{PAGE.name}#{name.lower()}")
        assert rule["annotations"]["summary"]
        assert rule["labels"]["severity"] in ("warning", "critical")


def test_the_runbooks_page_is_current_and_links_only_within_itself():
    page = PAGE.read_text()
    assert page == runbook_page(), "run `python -m grafana`"
    assert set(re.findall(r'href="(.*?)"', page)) <= {f"#{name.lower()}" for name in ALERTS}


def test_the_docs_list_every_alert_and_threshold():
    docs = (ROOT / "docs/monitoring.md").read_text()
    listed = re.findall(r"(?m)^\| \[(\w+)\]\S+ \| (\w+) \|", docs)
    assert listed == [(name, rule["labels"]["severity"]) for name, rule in ALERTS.items()]
    defaults = re.findall(r"(?m)^\| `(\w+)` \| ([\d.,]+) \|", docs)
    assert {name: f"vector({value.replace(',', '')})" for name, value in defaults} == {
        rule["labels"]["of"]: rule["expr"] for rule in RULES if "record" in rule
    }


def test_every_threshold_is_defined_before_the_alerts_and_used():
    defined = {rule["labels"]["of"] for rule in RULES[: -len(ALERTS)]}
    expressions = " ".join(rule["expr"] for rule in ALERTS.values())
    assert defined == set(re.findall(r'evrouter:threshold\{of="(\w+)"\}', expressions))
