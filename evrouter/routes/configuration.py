"""The settings and routes in force, and how a reload replaces them."""

from dataclasses import replace
from typing import Any, NamedTuple

from evrouter.classad.evaluator import Evaluator
from evrouter.config.settings import Settings, read_settings
from evrouter.config.table import ConfigTable
from evrouter.routes.lint.choice import check_hidden
from evrouter.routes.table import RouteTable, build_table

_NEED_A_RESTART = {
    "name": "JOB_ROUTER_NAME",
    "lock_file": "JOB_ROUTER_LOCK",
    "state_dir": "EVROUTER_STATE_DIR",
    "metrics_address": "EVROUTER_METRICS_ADDRESS",
    "source": "the source schedd",
    "destination": "the destination schedd",
    "max_workers": "EVROUTER_MAX_WORKERS",
}


class Context(NamedTuple):
    """All that a decision rests on, apart from the job."""

    settings: Settings
    table: RouteTable
    evaluator: Evaluator
    now: float


class Configuration:
    """Read `settings` and `table` anew for each decision."""

    def __init__(self, config: ConfigTable, only_owner: str | None = None) -> None:
        self.settings = replace(read_settings(config), only_owner=only_owner)
        self.table = build_table(config)
        self.hidden_routes = list(check_hidden(config, self.table.routes))

    def replace_with(self, new: "Configuration") -> list[str]:
        """Returns what has changed, but stays as it is until a restart."""
        kept: dict[str, Any] = {name: getattr(self.settings, name) for name in _NEED_A_RESTART}
        self.settings = replace(new.settings, only_owner=self.settings.only_owner, **kept)
        self.table = replace(new.table, router_name=self.settings.name)
        self.hidden_routes = new.hidden_routes
        return [_NEED_A_RESTART[name] for name in kept if getattr(new.settings, name) != kept[name]]
