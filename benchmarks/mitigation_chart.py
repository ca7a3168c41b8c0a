"""The trade-off curves of `benchmarks.mitigation`, as a picture for the docs."""

import shutil
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright
from plotly.subplots import make_subplots  # type: ignore[import-untyped]

from dashboards.report.charts import COLOURS
from replay.rankers.base import Setup

_SYMBOLS = {
    "calibrated": "circle",
    "every-prefix": "square",
    "DetConstSort": "diamond",
    "popularity": "x",
}


def draw(rows: Sequence[dict[str, Any]], cells: Sequence[tuple[float, float]], path: Path) -> None:
    """A panel for each graph and each of `cells`. A large mark is a ranker at its defaults."""
    graphs = [*dict.fromkeys(row["graph"] for row in rows)]
    panels = [
        [row for row in rows if (row["graph"], (row["prevalence"], row["rho_target"])) == panel]
        for panel in product(graphs, cells)
    ]
    titles = ["{graph}, p {prevalence}, rho {rho:z.2f}".format(**panel[0]) for panel in panels]
    figure = make_subplots(len(graphs), len(cells), subplot_titles=titles, vertical_spacing=0.18)
    for (index, panel), (colour, name) in product(enumerate(panels), enumerate(_SYMBOLS)):
        points = [row for row in panel if row["ranker"].split()[0] == name]
        points.sort(key=lambda row: float([*row["ranker"].split(), Setup.tolerance][1]))
        sizes = [11 if row["ranker"] == name else 5 for row in points]
        figure.add_scatter(
            x=[row["ndcg"] for row in points],
            y=[row["abs_blocal"] for row in points],
            name=name,
            mode="lines+markers" if len(points) > 1 else "markers",
            line={"color": COLOURS[colour], "width": 1.5},
            marker={"symbol": _SYMBOLS[name], "size": sizes, "opacity": 1},
            showlegend=not index,
            row=1 + index // len(cells),
            col=1 + index % len(cells),
        )
    figure.update_xaxes(title="NDCG against popularity", title_standoff=4, showgrid=True)
    figure.update_yaxes(rangemode="tozero", showgrid=True)
    figure.update_yaxes(title="abs_blocal", col=1)
    figure.update_annotations(font_size=14)
    figure.update_layout(
        template="simple_white",
        width=1100,
        height=60 + 350 * len(graphs),
        margin={"l": 70, "r": 20, "t": 40, "b": 50},
        legend={"orientation": "h", "y": -0.2 / len(graphs), "itemsizing": "constant"},
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content(figure.to_html(config={"staticPlot": True}))
        page.locator(".js-plotly-plot").screenshot(path=path)
