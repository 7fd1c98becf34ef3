"""The committed dashboards, checked without a server."""

import itertools
import json
import re
from pathlib import Path

import pytest
import yaml

from grafana.files import FOLDER, dashboard_files

ROOT = Path(__file__).parents[2]
UNITS = {"short", "s", "ops", "bytes", "percentunit"}
DATA_SOURCE = {"type": "prometheus", "uid": "${datasource}"}


@pytest.fixture(params=dashboard_files())
def dashboard(request):
    return json.loads((FOLDER / request.param).read_text())


def charts(dashboard):
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def test_the_json_is_what_the_generator_writes():
    committed = {path.name: path.read_text() for path in FOLDER.iterdir()}
    assert committed == dashboard_files(), "run `python -m grafana`"


def test_panels_fill_the_grid_without_overlapping(dashboard):
    boxes = [panel["gridPos"] for panel in dashboard["panels"]]
    cells = [
        (y, x)
        for box in boxes
        for y in range(box["y"], box["y"] + box["h"])
        for x in range(box["x"], box["x"] + box["w"])
    ]
    height = boxes[-1]["y"] + boxes[-1]["h"]
    assert sorted(cells) == list(itertools.product(range(height), range(24)))


def test_ids_and_titles_are_unique(dashboard):
    for key in ("id", "title"):
        assert len({panel[key] for panel in dashboard["panels"]}) == len(dashboard["panels"])
    for panel in charts(dashboard):
        assert len({target["refId"] for target in panel["targets"]}) == len(panel["targets"]) > 0


def test_every_panel_has_a_description_a_unit_and_the_chosen_data_source(dashboard):
    for panel in charts(dashboard):
        assert panel["description"].endswith("."), panel["title"]
        assert panel["fieldConfig"]["defaults"]["unit"] in UNITS, panel["title"]
        assert all(each["datasource"] == DATA_SOURCE for each in (panel, *panel["targets"]))


def test_queries_obey_the_variables_and_the_time_picker(dashboard):
    queries = " ".join(each["expr"] for panel in charts(dashboard) for each in panel["targets"])
    for selector in re.findall(r"\b(?:evrouter|process)_\w+(?:\{[^}]*\})?", queries):
        assert 'instance=~"$instance"' in selector
    windows = set(re.findall(r"(\w+)\(\w+\{[^}]*\}\[([^\]]*)\]", queries))
    assert windows == {("rate", "$__rate_interval"), ("increase", "$__range")}
    declared = {variable["name"] for variable in dashboard["templating"]["list"]}
    assert {"datasource", *re.findall(r"\$([a-z]+)", queries)} == declared


def test_provisioning_agrees_with_the_scrape_example_and_the_docs():
    def read(path):
        return yaml.safe_load((ROOT / path).read_text())

    [source] = read("grafana/provisioning/datasources/evrouter.yml")["datasources"]
    [provider] = read("grafana/provisioning/dashboards/evrouter.yml")["providers"]
    interval = read("deploy/prometheus/prometheus.yml")["global"]["scrape_interval"]
    assert (source["type"], source["jsonData"]["timeInterval"]) == ("prometheus", interval)
    assert provider["options"]["path"] in (ROOT / "docs/monitoring.md").read_text()
