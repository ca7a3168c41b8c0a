"""The two kinds of panel that the dashboards are made of."""

from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any

from grafana_foundation_sdk.builders import common, prometheus, stat, timeseries
from grafana_foundation_sdk.models import common as choices
from grafana_foundation_sdk.models.dashboard import (
    DynamicConfigValue,
    FieldColorModeId,
    MatcherConfig,
)

SHARE, COUNT, PLAIN = "percentunit", "short", "none"

_FULL_WIDTH = 24
_EDGES = {"95% interval, low": "-", "95% interval, high": "+"}

Panel = Any
Queries = Mapping[str, str]
"""From a legend to PromQL."""


def chart(title: str, reading: str, queries: Queries, unit: str = PLAIN, across: int = 2) -> Panel:
    legend = common.VizLegendOptions().show_legend(True).placement(choices.LegendPlacement.BOTTOM)
    panel = timeseries.Panel().legend(legend.display_mode(choices.LegendDisplayMode.LIST))
    targets = _targets(queries)
    return _described(panel.line_width(2).height(9), title, reading, targets, unit, across)


def banded_chart(title: str, reading: str, legend: str, value: str, error: str) -> Panel:
    """With the edges of a 95% interval."""
    edges = {edge: f"{value} {sign} 1.96 * {error}" for edge, sign in _EDGES.items()}
    faint = {
        "custom.lineStyle": {"fill": "dot", "dash": [0, 6]},
        "custom.hideFrom": {"legend": True, "tooltip": True, "viz": False},
        "color": {"mode": FieldColorModeId.FIXED, "fixedColor": "gray"},
    }
    return chart(title, reading, {legend: value, **edges}, across=1).with_override(
        MatcherConfig(id_val="byNames", options={"mode": "include", "names": [*edges]}),
        [DynamicConfigValue(name, setting) for name, setting in faint.items()],
    )


def figure(title: str, reading: str, queries: Queries, unit: str = PLAIN, across: int = 4) -> Panel:
    """The values at the end of the time range: over the range, a series that ended would stay."""
    last = common.ReduceDataOptions().calcs(["last"])
    panel = stat.Panel().reduce_options(last).color_mode(choices.BigValueColorMode.NONE)
    targets = [target.instant() for target in _targets(queries)]
    return _described(panel.height(4), title, reading, targets, unit, across)


def _targets(queries: Queries) -> list[Any]:
    return [
        prometheus.Dataquery().ref_id(letter).expr(promql).legend_format(legend)
        for letter, (legend, promql) in zip(ascii_uppercase, queries.items(), strict=False)
    ]


def _described(
    panel: Panel, title: str, reading: str, targets: list[Any], unit: str, across: int
) -> Panel:
    panel.targets(targets)
    return panel.title(title).description(reading).unit(unit).span(_FULL_WIDTH // across)
