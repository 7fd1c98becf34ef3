"""What both dashboards share: variables, links, and the placing of panels."""

import itertools
from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    VariableOption,
    VariableRefresh,
    VariableSort,
)

from grafana.panels import DATA_SOURCE, Panel

INSTANCE = 'instance=~"$instance"'

_GRID_WIDTH = 24
_TAG = "evrouter"

# Panels side by side, which share the width equally.
Line = Sequence[Panel]


def assemble(
    name: str,
    description: str,
    variables: Sequence[dashboard.QueryVariable],
    rows: Mapping[str, Sequence[Line]],
) -> dashboard.Dashboard:
    # The SDK prefers its v2 model, but only the classic one also loads in older Grafanas.
    board = (
        dashboard.Dashboard(f"evrouter / {name}")
        .uid(f"evrouter-{name.lower()}")
        .description(description)
        .tags([_TAG])
        .time("now-6h", "now")
        .refresh("30s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .link(
            dashboard.DashboardLink("evrouter")
            .type(DashboardLinkType.DASHBOARDS)
            .tags([_TAG])
            .include_vars(True)
            .keep_time(True)
        )
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
        # "All" is the listed instances and no wildcard, as other programs export process_* too.
        .with_variable(_label_variable("instance", "evrouter_build_info"))
        .annotation(_reloads())
    )
    for variable in variables:
        board.with_variable(variable)
    ids = itertools.count(1)
    for title, lines in rows.items():
        board.with_row(dashboard.Row(title).id(next(ids)))
        for line in lines:
            for panel in line:
                board.with_panel(panel.id(next(ids)).span(_GRID_WIDTH // len(line)))
    return board


def filter_variable(label: str, metric: str) -> dashboard.QueryVariable:
    return _label_variable(label, f"{metric}{{{INSTANCE}}}").all_value(".*")


def _reloads() -> dashboard.AnnotationQuery:
    """The metric's value is the time of the mark, which Grafana wants in milliseconds."""
    return (
        dashboard.AnnotationQuery()
        .name("Reloads")
        .datasource(DATA_SOURCE)
        .enable(True)
        .icon_color("blue")
        .expr(f"evrouter_config_last_reload_success_timestamp_seconds{{{INSTANCE}}} * 1000")
        .use_value_for_time(True)
        .title_format("Configuration loaded")
        .text_format("{{instance}}")
    )


def _label_variable(label: str, series: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(DATA_SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .current(VariableOption(selected=True, text=["All"], value=["$__all"]))
    )
