"""A report as one self-contained page: `page` has its parts, and `charts` draws from tables."""

from dashboards.report.charts import Chart, bars, dots, grid, lines
from dashboards.report.page import Block, Bullets, Heading, Report, Section, Table, html

__all__ = [
    "Block",
    "Bullets",
    "Chart",
    "Heading",
    "Report",
    "Section",
    "Table",
    "bars",
    "dots",
    "grid",
    "html",
    "lines",
]
