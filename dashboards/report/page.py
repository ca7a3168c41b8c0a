"""The parts of a report. All text in them is plain text, whatever it looks like."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files

import jinja2

from dashboards.report.charts import Chart

MAX_TABLE_ROWS = 200


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    """The last cell of a short row spans the remaining columns, as a reason for having no more."""
    names: int = 1
    """How many columns, from the left, hold names rather than numbers."""
    note: str = ""
    folded: bool = False


Block = str | Heading | Bullets | Table | Chart
"""Plain text is a paragraph."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    sections: Sequence[Section]


def html(report: Report) -> str:
    here = files("dashboards.report")
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.from_string((here / "report.html").read_text("utf-8")).render(
        report=report,
        version=version("feedskew"),
        max_rows=MAX_TABLE_ROWS,
        style=(here / "report.css").read_text("utf-8"),
        script=(here / "report.js").read_text("utf-8"),
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
    )
