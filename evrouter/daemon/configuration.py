"""The settings and routes in force, and how a reload replaces them."""

import logging
from dataclasses import replace
from typing import Any

from evrouter.config.settings import Settings, read_settings
from evrouter.config.table import ConfigTable
from evrouter.config.unused import unused_settings
from evrouter.errors import ConfigError
from evrouter.processes.safety import why_unfit
from evrouter.routes.lint.choice import check_hidden
from evrouter.routes.table import RouteTable, build_table

log = logging.getLogger(__name__)

_NEED_A_RESTART = {
    "name": "JOB_ROUTER_NAME",
    "lock_file": "JOB_ROUTER_LOCK",
    "state_dir": "EVROUTER_STATE_DIR",
    "metrics_address": "EVROUTER_METRICS_ADDRESS",
    "source": "the source schedd",
    "destination": "the destination schedd",
    "max_workers": "EVROUTER_MAX_WORKERS",
}


class Configuration:
    """Read `settings` and `table` anew for each decision."""

    def __init__(self, config: ConfigTable) -> None:
        self.settings: Settings = read_settings(config)
        self.table: RouteTable = build_table(config)
        self.hidden_routes = list(check_hidden(config, self.table.routes))
        self._warned: set[str] = set()

    def check_successor(self, new: "Configuration") -> None:
        """Raises ConfigError if a route would be lost to a mistake."""
        known = {problem.route.lower() for problem in self.table.problems}
        for problem in new.table.problems:
            if problem.route.lower() not in known:
                raise ConfigError(f"route {problem.route}: {problem.where}: {problem.message}")

    def replace_with(self, new: "Configuration") -> None:
        kept: dict[str, Any] = {field: getattr(self.settings, field) for field in _NEED_A_RESTART}
        for field, what in _NEED_A_RESTART.items():
            if getattr(new.settings, field) != kept[field]:
                log.warning("the change to %s takes effect at the next restart", what)
        self.settings = replace(new.settings, **kept)
        self.hidden_routes = new.hidden_routes
        self.table = replace(new.table, router_name=self.settings.name)

    def report_new_problems(self) -> None:
        problems = [*map(str, self.table.problems), *unused_settings(self.table.config)]
        problems += [*self.settings.policy.ignored, *map(str, self.hidden_routes)]
        if not self.table.routes:
            problems.append("there are no routes (JOB_ROUTER_ROUTE_NAMES), so no job is routed")
        for hook in self.settings.hooks.all_hooks():
            if why := why_unfit(hook.path):
                problems.append(f"{hook.setting} will fail: {why}")
        for problem in problems:
            if problem not in self._warned:
                log.warning("%s", problem)
        self._warned = set(problems)
