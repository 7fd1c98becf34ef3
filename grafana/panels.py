"""The kinds of panel, each with one look."""

import string
from collections.abc import Mapping

from grafana_foundation_sdk.builders import (
    bargauge,
    common,
    dashboard,
    heatmap,
    prometheus,
    stat,
    timeseries,
)
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models.dashboard import (
    Threshold,
    ThresholdsMode,
    ValueMap,
    ValueMappingResult,
)
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

Panel = stat.Panel | timeseries.Panel | bargauge.Panel | heatmap.Panel

DATA_SOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")

_NUMBER_HEIGHT = 4
_CHART_HEIGHT = 8


def number(title: str, description: str, query: str, *, should_be_zero: bool = False) -> Panel:
    colours = _colours("green", red=1) if should_be_zero else _colours("text")
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(DATA_SOURCE)
        .height(_NUMBER_HEIGHT)
        .with_target(_query(query, title).instant())
        .unit("short")
        .decimals(0)
        .thresholds(colours)
        .color_mode(options.BigValueColorMode.VALUE)
        .graph_mode(options.BigValueGraphMode.NONE)
        .reduce_options(_latest())
    )


def up_or_down(title: str, description: str, query: str) -> Panel:
    """For a query that gives 1 or 0."""
    words = {"1": ValueMappingResult("Up", "green"), "0": ValueMappingResult("Down", "red")}
    return number(title, description, query).mappings([ValueMap(words)])


def graph(
    title: str, description: str, unit: str, queries: Mapping[str, str], *, stacked: bool = False
) -> Panel:
    """`queries` is by legend."""
    stacking = options.StackingMode.NORMAL if stacked else options.StackingMode.NONE
    panel = (
        timeseries.Panel()
        .title(title)
        .description(description)
        .datasource(DATA_SOURCE)
        .height(_CHART_HEIGHT)
        .unit(unit)
        .min(0)
        .fill_opacity(40 if stacked else 8)
        .stacking(common.StackingConfig().mode(stacking))
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(options.LegendDisplayMode.LIST)
            .placement(options.LegendPlacement.BOTTOM)
        )
        .tooltip(
            common.VizTooltipOptions()
            .mode(options.TooltipDisplayMode.MULTI)
            .sort(options.SortOrder.DESCENDING)
        )
    )
    for letter, (legend, query) in zip(string.ascii_uppercase, queries.items(), strict=False):
        panel.with_target(_query(query, legend).ref_id(letter).range())
    return panel


def fullness(title: str, description: str, legend: str, query: str) -> Panel:
    """Bars for shares from 0 to 1."""
    return (
        bargauge.Panel()
        .title(title)
        .description(description)
        .datasource(DATA_SOURCE)
        .height(_CHART_HEIGHT)
        .with_target(_query(query, legend).instant())
        .unit("percentunit")
        .min(0)
        .max(1)
        .thresholds(_colours("green", orange=0.8, red=1))
        .orientation(options.VizOrientation.HORIZONTAL)
        .display_mode(options.BarGaugeDisplayMode.BASIC)
        .reduce_options(_latest())
    )


def durations(title: str, description: str, query: str) -> Panel:
    """A heat map of histogram buckets in seconds."""
    return (
        heatmap.Panel()
        .title(title)
        .description(description)
        .datasource(DATA_SOURCE)
        .height(_CHART_HEIGHT)
        .with_target(_query(query, "{{le}}").format(PromQueryFormat.HEATMAP).range())
        .unit("ops")
        .calculate(False)
        .cell_gap(1)
        .color(
            heatmap.HeatmapColorOptions().mode(HeatmapColorMode.SCHEME).scheme("Oranges").steps(64)
        )
        .filter_values(heatmap.FilterValueRange().le(1e-9))
        .tooltip(heatmap.HeatmapTooltip().mode(options.TooltipDisplayMode.SINGLE))
        .y_axis(heatmap.YAxisConfig().unit("s"))
    )


def _query(query: str, legend: str) -> prometheus.Dataquery:
    return (
        prometheus.Dataquery().datasource(DATA_SOURCE).ref_id("A").expr(query).legend_format(legend)
    )


def _latest() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def _colours(base: str, **starts: float) -> dashboard.ThresholdsConfig:
    steps = [Threshold(None, base), *(Threshold(at, colour) for colour, at in starts.items())]
    return dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps)
