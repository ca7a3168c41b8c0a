"""Plotly figures from tables. A chart downloads as the table that it was drawn from."""

import html
import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dashboards.csv_text import write_csv
from monitors.measures import plain_rows

# Okabe and Ito's palette, which colour-blind readers can tell apart, then two of Paul Tol's.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#000000", "#999999", "#882255", "#999933"),
)
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_LONGEST_NAME = 40

_Json = dict[str, Any]


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    rows: pa.Table
    traces: Sequence[_Json]
    layout: _Json

    @property
    def data(self) -> _Json:
        write_csv(text := io.StringIO(), self.rows)
        return {"traces": self.traces, "layout": self.layout, "csv": text.getvalue()}


def lines(
    title: str,
    rows: pa.Table,
    *,
    x: str,
    y: str,
    by: str,
    dash: str | None = None,
    x_title: str = "",
    y_title: str = "",
    y_format: str = "",
    note: str = "",
) -> Chart:
    """A colour for each value of `by` and a dash for each of `dash`, in their order in `rows`.

    Columns `low` and `high`, if there are any, give a band. A null breaks a line. Formats are
    those of d3, such as `.0%`.
    """
    colours, dashes = _numbered(rows, by), _numbered(rows, dash) if dash else {None: 0}
    traces: list[_Json] = []
    for (name, style), points in _groups(rows, by, dash).items():
        colour, xs = _colour(colours[name]), [point[x] for point in points]
        label = _text(name) + (f", {_text(style)}" if len(dashes) > 1 else "")
        shared = {"x": xs, "legendgroup": label}
        if "low" in rows.column_names:
            traces += _band(points, x, colour, label)
        line = {"color": colour, "width": 1.8, "dash": _DASHES[dashes[style] % len(_DASHES)]}
        marker = {"size": 5 if len(points) < 60 else 2.5}
        ys = [point[y] for point in points]
        traces.append(
            shared
            | {"y": ys, "name": label, "mode": "lines+markers", "line": line, "marker": marker}
        )
    layout = {"xaxis": _axis(x_title), "yaxis": _axis(y_title, y_format), "showlegend": True}
    return Chart(title, note, rows, traces, layout)


def dots(
    title: str,
    points: pa.Table,
    levels: Sequence[Mapping[str, Any]],
    *,
    x_title: str,
    x_format: str = "",
    reference: float | None = None,
    note: str = "",
) -> Chart:
    """A row for each of `levels`, with its `group`, `colour` number, `mean`, `low` and `high`.

    `points` has a `group` and a `value` for each dot, and perhaps a `viewer` to name it by.
    """
    groups, jitter = _groups(points, "group", None), np.random.default_rng(0)
    traces: list[_Json] = []
    for row, level in enumerate(levels):
        own, mean = groups[level["group"], None], level["mean"]
        traces.append(
            {
                "x": [point["value"] for point in own],
                "y": (row + jitter.uniform(-0.3, 0.05, len(own))).round(3).tolist(),
                "text": [_text(point.get("viewer", "")) for point in own],
                "hoverinfo": "x+text",
                "mode": "markers",
                "marker": {"color": _colour(level["colour"]), "size": 7 if len(own) < 100 else 3},
                "opacity": 0.65,
            }
        )
        marker = {"color": "#000000", "symbol": "diamond", "size": 8}
        if level["low"] is not None:
            ends = {"x": [level["low"], level["high"]], "y": [row + 0.22] * 2, "hoverinfo": "x"}
            traces.append(ends | {"mode": "lines", "line": {"color": "#000000", "width": 1.5}})
        traces.append({"x": [mean], "y": [row + 0.22], "hoverinfo": "x", "marker": marker})
    layout = _rows_layout([level["group"] for level in levels], 46, _axis(x_title, x_format))
    if reference is not None:
        upright = {"x0": reference, "x1": reference, "yref": "paper", "y0": 0, "y1": 1}
        layout["shapes"] = [upright | {"type": "line", "line": {"width": 1.2, "dash": "dot"}}]
    summary = pa.Table.from_pylist([*levels]).select(["group", "mean", "low", "high"])
    rows = pa.concat_tables([summary, points], promote_options="permissive")
    return Chart(title, note, rows, traces, layout)


def bars(
    title: str,
    rows: pa.Table,
    *,
    group: str,
    by: str,
    value: str,
    x_title: str,
    x_format: str = "",
    note: str = "",
) -> Chart:
    """A row of bars for each `group`, coloured `by` a column; `low` and `high` give whiskers."""
    groups, traces = _numbered(rows, group), list[_Json]()
    for index, ((name, _), points) in enumerate(_groups(rows, by, None).items()):
        above, below = (
            [None if p.get(edge) is None else abs(p[edge] - p[value]) for p in points]
            for edge in ("high", "low")
        )
        traces.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": _text(name),
                "x": [point[value] for point in points],
                "y": [groups[point[group]] for point in points],
                "marker": {"color": _colour(index)},
                "hoverinfo": "x+name",
                "error_x": {"array": above, "arrayminus": below, "thickness": 1, "color": "#000"},
            }
        )
    layout = _rows_layout([*groups], 16 * len(traces) + 14, _axis(x_title, x_format))
    return Chart(title, note, rows, traces, layout | {"showlegend": True})


def grid(title: str, rows: pa.Table, *, x: str, y: str, value: str, note: str = "") -> Chart:
    """A cell for each row, the darker the higher its value."""
    names, cells = _numbered(rows, y), plain_rows(rows)
    trace = {
        "type": "heatmap",
        "x": [cell[x] for cell in cells],
        "y": [names[cell[y]] for cell in cells],
        "z": [cell[value] for cell in cells],
        "zmin": 0,
        "colorscale": [[0, "#f0f2f5"], [1e-9, "#c6dff0"], [1, COLOURS[0]]],
        "colorbar": {"title": {"text": value, "side": "right"}, "thickness": 10},
        "ygap": 2,
        "hoverinfo": "x+z",
    }
    return Chart(title, note, rows, [trace], _rows_layout([*names], 15, _axis("")))


def _band(points: Sequence[_Json], x: str, colour: str, label: str) -> list[_Json]:
    """One outline for each unbroken stretch: a fill would bridge the gaps."""
    stretches: list[list[_Json]] = [[]]
    for point in points:
        if point["low"] is None:
            stretches.append([])
        else:
            stretches[-1].append(point)
    xs, ys = [], []
    for stretch in filter(None, stretches):
        xs += [point[x] for point in stretch + stretch[::-1]] + [None]
        ys += [point["low"] for point in stretch] + [p["high"] for p in stretch[::-1]] + [None]
    style = {"fill": "toself", "fillcolor": f"{colour}26", "mode": "lines", "line": {"width": 0}}
    return [
        {"x": xs, "y": ys, "legendgroup": label, "showlegend": False, "hoverinfo": "skip"} | style
    ]


def _rows_layout(names: Sequence[Any], row_height: int, x_axis: _Json) -> _Json:
    """Rows stand at numbers: Plotly would read names such as `15-1` as dates."""
    rows = {"tickvals": [*range(len(names))], "ticktext": [_text(name) for name in names]}
    y_axis = rows | {"range": [len(names) - 0.5, -0.5], "showgrid": False, "zeroline": False}
    return {"xaxis": x_axis, "yaxis": y_axis, "height": 100 + row_height * len(names)}


def _axis(title: str, number_format: str = "") -> _Json:
    return {"title": {"text": html.escape(title, quote=False)}, "tickformat": number_format}


def _groups(rows: pa.Table, first: str, second: str | None) -> dict[tuple[Any, Any], list[_Json]]:
    groups = defaultdict(list)
    for row in plain_rows(rows):
        groups[row[first], row[second] if second else None].append(row)
    return groups


def _numbered(rows: pa.Table, column: str) -> dict[Any, int]:
    return {name: number for number, name in enumerate(rows[column].unique().to_pylist())}


def _colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def _text(name: Any) -> str:
    """Plotly reads a little HTML in names, which are the user's text."""
    text = str(name)
    if len(text) > _LONGEST_NAME:
        text = f"{text[: _LONGEST_NAME // 2]}…{text[-_LONGEST_NAME // 2 :]}"
    return html.escape(text, quote=False)
