"""The commands that run the simulator."""

from pathlib import Path
from typing import Annotated

import typer

from feedskew.cli import options as o

commands = typer.Typer()


@commands.command()
def demo(
    serve: Annotated[bool, typer.Option(help="Serve the live page, and play for 30 s.")] = True,
    out: o.Out = o.DEFAULT_OUT,
    listen: o.Listen = o.DEFAULT_LISTEN,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same platform.")] = 1,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only write the platform's tables, here.")
    ] = None,
) -> None:
    """Monitor a made-up platform whose ranker changes partway. Needs no input."""
    from feedskew.commands import demo

    if save:
        demo.save(save, seed)
    else:
        demo.demo(out, listen if serve else None, seed)
