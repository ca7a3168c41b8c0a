"""The commands for Grafana and Prometheus."""

import os
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()
grafana = typer.Typer(help="Dashboards and alert rules.", no_args_is_help=True)
commands.add_typer(grafana, name="grafana")


@grafana.command()
def export(
    out: Annotated[Path, typer.Option(metavar="DIR")] = Path("feedskew-grafana"),
    prometheus_url: Annotated[
        str, typer.Option(metavar="URL", help="Prometheus, as Grafana reaches it.")
    ] = "http://127.0.0.1:9090",
    mounted_at: Annotated[
        str | None, typer.Option(metavar="DIR", help="Where Grafana sees --out, if elsewhere.")
    ] = None,
) -> None:
    """Write Grafana's provisioning files, and the same alert rules for Prometheus."""
    from dashboards.export import export

    export(out, prometheus_url, mounted_at or str(out.absolute()))
    print(f"Wrote {out}. Point GF_PATHS_PROVISIONING at its folder `provisioning`.")


@grafana.command()
def push(
    url: Annotated[str, typer.Option(metavar="URL", help="Grafana.")] = "http://127.0.0.1:3000",
    prometheus_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Create a data source for this Prometheus.")
    ] = None,
    datasource: Annotated[
        str | None, typer.Option(metavar="UID", help="Use this data source instead.")
    ] = None,
) -> None:
    """Create or update the dashboards and rules, with the token in FEEDSKEW_GRAFANA_TOKEN."""
    from dashboards.push import push

    for address in push(url, os.getenv("FEEDSKEW_GRAFANA_TOKEN"), prometheus_url, datasource):
        print(address)


@commands.command()
def backfill(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="The --out of a finished run.")],
    blocks: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write; by default DIR/blocks.")
    ] = None,
) -> None:
    """Turn a run's windows into Prometheus blocks, so that they show at their true dates."""
    from feedskew.commands.backfill import backfill

    backfill(run, blocks or run / "blocks")
