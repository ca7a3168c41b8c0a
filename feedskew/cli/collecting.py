"""The commands that bring in a platform's impressions."""

import typer

commands = typer.Typer()
