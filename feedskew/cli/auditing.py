"""The command that audits recorded feeds."""

import typer

commands = typer.Typer()
