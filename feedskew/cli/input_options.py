"""The options that say how to read the user's tables."""

from dataclasses import dataclass
from typing import Annotated

import typer

from feedskew.cli.options import option

Impressions = Annotated[
    list[str], typer.Argument(help="Files, globs or folders: tables, or exports from a platform.")
]
Column = Annotated[
    list[str] | None,
    option("column", "NAME=YOURS", "Input", "Your name for a column: viewer=user_id. Repeatable."),
]


@dataclass(frozen=True)
class TableOptions:
    """For a command that reads any file with times in it."""

    column: Column = None
    timezone: Annotated[
        str, option("timezone", "ZONE", "Input", "Of times without one, and of calendar days.")
    ] = "UTC"
    time_format: Annotated[
        str | None, option("time-format", "FORMAT", "Input", "As in '%d/%m/%Y %H:%M'.")
    ] = None
    ids: Annotated[str, option("ids", "id|handle", "Input", "What accounts are matched by.")] = "id"


@dataclass(frozen=True)
class ImpressionOptions(TableOptions):
    feed: Annotated[
        str, option("feed", "A,B", "Input", "Build the feed's name from these columns.")
    ] = ""
    viewer_table: Annotated[
        str | None, option("viewer-table", "FILE", "Input", "Columns by viewer, such as the arm.")
    ] = None
    viewer: Annotated[
        str | None, option("viewer", "NAME", "Input", "Whose feed the exports show.")
    ] = None
    viewer_from: Annotated[
        str | None,
        option("viewer-from", "folder|file", "Input", "Name each export's viewer after this."),
    ] = None
