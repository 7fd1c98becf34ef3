"""What the dashboards would show of a router that a real Prometheus scrapes."""

import json
import math
import re
import time
from typing import NamedTuple

from grafana.files import FOLDER
from tests.deploy.prometheus_server import Prometheus
from tests.harness import Router, wait_until

DASHBOARDS = [json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))]
PANELS = {
    f"{dashboard['uid'].removeprefix('evrouter-')}/{panel['title']}": panel
    for dashboard in DASHBOARDS
    for panel in dashboard["panels"]
    if panel["type"] != "row"
}


class Scene(NamedTuple):
    router: Router
    prometheus: Prometheus
    # The time of a scrape after all was done, and a range that reaches back before the first.
    end: float
    seconds: int

    @classmethod
    def at_next_scrape(cls, router, prometheus, began):
        now = time.time()
        end = wait_until(lambda: (last := prometheus.last_scrape()) > now and last)
        return cls(router, prometheus, end, math.ceil(end - began))

    def expand(self, query, **chosen):
        """Fill in the variables as Grafana does, with "All" for those not chosen."""
        window = f"{self.seconds}s"
        values = {"instance": self.router.address, "route": ".*", "keyword": ".*", **chosen}
        values |= {"__range": window, "__rate_interval": window}
        return re.sub(r"\$(\w+)", lambda match: values[match[1]], query)

    def shown(self, title, **chosen):
        """A panel's values, by legend."""
        return {
            re.sub(r"\{\{(\w+)\}\}", r"{\1}", target["legendFormat"]).format_map(labels): value
            for target in PANELS[title]["targets"]
            for labels, value in self.prometheus.query(
                self.expand(target["expr"], **chosen), time=self.end
            )
        }
