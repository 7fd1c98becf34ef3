"""The dashboards as the text of their files."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from grafana.hooks import hooks
from grafana.overview import overview

FOLDER = Path(__file__).with_name("dashboards")


def dashboard_files() -> dict[str, str]:
    dashboards = (overview().build(), hooks().build())
    return {
        f"{dashboard.uid}.json": json.dumps(dashboard, cls=JSONEncoder, indent=2, sort_keys=True)
        + "\n"
        for dashboard in dashboards
    }
