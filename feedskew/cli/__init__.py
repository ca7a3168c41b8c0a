"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import gc
import logging
import os
import sys
from typing import Annotated

import typer

from feedskew.cli import auditing, collecting, graphing, monitoring, ranking, simulating
from feedskew.cli.lean import spare_imports
from monitors.errors import FeedskewError

app = typer.Typer(
    help="Measure exposure bias in social feeds: Blocal, Gini and majority illusion.",
    no_args_is_help=True,
    add_completion=False,
    # A traceback must not show local variables: they hold viewers and passwords.
    pretty_exceptions_enable=False,
)
for family in (simulating, monitoring, auditing, ranking, collecting, graphing):
    app.add_typer(family.commands)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"feedskew {version('feedskew')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    logging.basicConfig(format="%(message)s")


def main() -> None:
    # At its default, the collector takes a tenth of start-up.
    gc.set_threshold(200_000, 50, 50)
    # No large matrices are multiplied here, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    spare_imports()
    try:
        app(prog_name="feedskew")
    except FeedskewError as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()  # spares a last collection at exit
