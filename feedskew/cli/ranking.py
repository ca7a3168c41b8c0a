"""The command that re-ranks an archive."""

import typer

commands = typer.Typer()
