"""A real Prometheus on loopback, with the shipped configuration and rules."""

import contextlib
import json
import shutil
import subprocess
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import yaml

from tests.harness import wait_until
from tests.harness.router import free_address

SHIPPED = Path(__file__).parents[2] / "deploy/prometheus"


class Prometheus:
    def __init__(self, address):
        self.address = address

    def api(self, path, **parameters):
        with contextlib.closing(HTTPConnection(self.address, timeout=30)) as connection:
            connection.request("GET", f"/api/v1/{path}?{urlencode(parameters)}")
            response = connection.getresponse()
            body = response.read().decode()
        if response.status == 503:
            raise ConnectionError("Prometheus is still starting")
        assert response.status == 200, f"{parameters}: {body}"
        return json.loads(body)["data"]

    def query(self, expression, **parameters):
        """Labels and value of each series."""
        result = self.api("query", query=expression, **parameters)["result"]
        return [(series["metric"], float(series["value"][1])) for series in result]

    def alerts(self):
        """Those that fire, or that will once they have lasted long enough."""
        return self.api("alerts")["alerts"]

    def last_scrape(self):
        """Its time, or None if there has been no good one."""
        with contextlib.suppress(ConnectionError):
            for _, time in self.query("timestamp(up) and up == 1"):
                return time
        return None


@contextlib.contextmanager
def scraping(target, folder):
    config = yaml.safe_load((SHIPPED / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [target]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    shutil.copy(SHIPPED / "evrouter.rules.yml", folder)
    server = Prometheus(free_address())
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    options += [f"--web.console.templates={SHIPPED}", f"--web.external-url=http://{server.address}"]
    command = ["prometheus", *options, f"--web.listen-address={server.address}"]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL) as process:
        try:
            wait_until(server.last_scrape, 60)
            yield server
        finally:
            process.kill()
