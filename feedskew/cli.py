"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import gc
import logging
import math
import os
import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from feedskew import options as o
from monitors.errors import FeedskewError

if TYPE_CHECKING:
    from feedskew.plan import Plan
    from streams.cluster import Cluster

MAX_WATCHED = 100

app = typer.Typer(
    help="Measure exposure bias in social feeds: Blocal, Gini and majority illusion.",
    no_args_is_help=True,
    add_completion=False,
    # A traceback must not show local variables: they hold viewers and passwords.
    pretty_exceptions_enable=False,
)


grafana = typer.Typer(help="Dashboards and alert rules.", no_args_is_help=True)
app.add_typer(grafana, name="grafana")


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


@app.command()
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


@app.command()
def monitor(
    context: typer.Context,
    impressions: o.Impressions,
    trait: o.Trait = None,
    accounts: o.Accounts = None,
    prevalence: o.Prevalence = None,
    follows: o.Follows = None,
    window: o.Window = "24h",
    step: o.Step = "1h",
    grace: o.Grace = "5m",
    credit: o.Credit = "via",
    unlisted: o.Unlisted = "unlabelled",
    keep_promoted: o.KeepPromoted = False,
    baseline: o.Baseline = None,
    false_alarms: o.FalseAlarms = 1,
    min_effect: o.MinEffect = None,
    min_viewers: o.MinViewers = 10,
    column: o.Column = None,
    feed: o.Feed = "",
    viewer_table: o.ViewerTable = None,
    speed: o.Speed = "max",
    out: o.Out = o.DEFAULT_OUT,
    per_viewer: Annotated[
        bool, o.option("per-viewer", None, "Output", "Also write viewers.parquet.")
    ] = False,
    serve: Annotated[
        bool, o.option("serve", None, "Output", "Serve the live page and /metrics.")
    ] = False,
    listen: o.Listen = o.DEFAULT_LISTEN,
    watch: o.Watch = None,
    config: o.Config = None,
) -> None:
    """Measure files of impressions, or JSON lines on standard input (-). Needs no broker."""
    from feedskew.commands.monitor import monitor

    address = listen if serve else None
    monitor(impressions, _plan(context), out, per_viewer, address, _watched(watch), _speed(speed))


@app.command()
def replay(
    context: typer.Context,
    impressions: o.Impressions,
    kafka: o.Kafka,
    pipeline: o.Pipeline = "feedskew",
    partitions: o.Partitions = None,
    wire: Annotated[
        str, o.option("wire", "arrow|pages|json", "Kafka", "The shape of the records.")
    ] = "arrow",
    tls: o.Tls = False,
    tls_ca: o.TlsCa = None,
    tls_cert: o.TlsCert = None,
    sasl: o.Sasl = None,
    column: o.Column = None,
    feed: o.Feed = "",
    viewer_table: o.ViewerTable = None,
    speed: o.Speed = "max",
    config: o.Config = None,
) -> None:
    """Send files of impressions to a new Kafka pipeline, in time order."""
    from feedskew.commands.replay import replay

    replay(impressions, _plan(context), _cluster(context), partitions, wire, _speed(speed))


@app.command()
def worker(
    context: typer.Context,
    kafka: o.Kafka,
    pipeline: o.Pipeline = "feedskew",
    partitions: o.Partitions = None,
    tls: o.Tls = False,
    tls_ca: o.TlsCa = None,
    tls_cert: o.TlsCert = None,
    sasl: o.Sasl = None,
    skip_lost: Annotated[
        bool,
        typer.Option(
            "--skip-lost",
            help="Carry on after retention deleted records, without the windows that need them.",
            rich_help_panel="Kafka",
        ),
    ] = False,
    trait: o.Trait = None,
    accounts: o.Accounts = None,
    prevalence: o.Prevalence = None,
    follows: o.Follows = None,
    window: o.Window = "24h",
    step: o.Step = "1h",
    grace: o.Grace = "5m",
    credit: o.Credit = "via",
    unlisted: o.Unlisted = "unlabelled",
    keep_promoted: o.KeepPromoted = False,
    baseline: o.Baseline = None,
    false_alarms: o.FalseAlarms = 1,
    min_effect: o.MinEffect = None,
    min_viewers: o.MinViewers = 10,
    column: o.Column = None,
    listen: o.Listen = o.DEFAULT_LISTEN,
    watch: o.Watch = None,
    archive: Annotated[
        Path | None,
        o.option("archive", "DIR", "Output", "Keep impressions and windows as Parquet."),
    ] = None,
    config: o.Config = None,
) -> None:
    """Measure a Kafka pipeline, live or replayed. Start more workers to share the load."""
    from feedskew.commands.worker import worker

    cluster = _cluster(context)
    worker(_plan(context), cluster, partitions, listen, _watched(watch), archive, skip_lost)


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


@app.command()
def backfill(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="The --out of a finished run.")],
    blocks: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write; by default DIR/blocks.")
    ] = None,
) -> None:
    """Turn a run's windows into Prometheus blocks, so that they show at their true dates."""
    from feedskew.commands.backfill import backfill

    backfill(run, blocks or run / "blocks")


def _plan(context: typer.Context) -> "Plan":
    from feedskew.plan import Plan

    given: dict[str, Any] = {
        field.name: context.params[field.name]
        for field in fields(Plan)
        if context.params.get(field.name) is not None
    }
    try:
        given["min_effect"] = {k: float(v) for k, v in _pairs(given.get("min_effect")).items()}
    except ValueError:
        raise FeedskewError("--min-effect takes MEASURE=SIZE, as in blocal=0.02.") from None
    return Plan(columns=_pairs(context.params["column"]), **given)


def _pairs(texts: list[str] | None) -> dict[str, str]:
    return {name: value for name, _, value in (text.partition("=") for text in texts or ())}


def _cluster(context: typer.Context) -> "Cluster":
    from streams.cluster import Cluster

    names = ("kafka", "pipeline", "tls", "tls_ca", "tls_cert", "sasl")
    return Cluster(*(context.params[name] for name in names))


def _speed(text: str) -> float | None:
    if text == "max":
        return None
    try:
        if 0 < (speed := float(text.removesuffix("x"))) < math.inf:
            return speed
    except ValueError:
        pass
    raise FeedskewError(f"--speed is a number above 0, or max; not {text!r}.")


def _watched(viewers: list[str] | None) -> list[str]:
    if len(viewers or ()) > MAX_WATCHED:
        raise FeedskewError(
            f"At most {MAX_WATCHED} viewers can be watched. For all, use monitor --per-viewer."
        )
    return viewers or []


def main() -> None:
    # At its default, the collector takes a tenth of start-up and half of a worker's time.
    gc.set_threshold(200_000, 50, 50)
    # Nothing here multiplies matrices, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="feedskew")
    except FeedskewError as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()  # spares a last collection at exit
