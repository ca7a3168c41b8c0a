"""The commands that measure rolling windows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from feedskew.cli import options as o
from feedskew.cli.groups import grouped, plan_of
from feedskew.cli.input_options import Column, ImpressionOptions, Impressions
from feedskew.cli.options import option
from monitors.errors import FeedskewError

MAX_WATCHED = 100

commands = typer.Typer()

Watch = Annotated[
    list[str] | None,
    option("watch", "VIEWER", "Output", "Give this viewer series of its own. Repeatable."),
]


@dataclass(frozen=True)
class RollingOptions(o.MeasureOptions):
    window: Annotated[str, option("window", "TIME", "Measures", "The length of a window.")] = "24h"
    step: Annotated[str, option("step", "TIME", "Measures", "How often a window ends.")] = "1h"
    grace: Annotated[
        str, option("grace", "TIME", "Measures", "How long a stream's window waits.")
    ] = "5m"
    baseline: Annotated[
        str | None, option("baseline", "FEED", "Drift", "Also alert on differences from this feed.")
    ] = None
    false_alarms: Annotated[
        float, option("false-alarms", "N", "Drift", "How many a series may raise in a year.")
    ] = 1
    min_effect: Annotated[
        list[str] | None,
        option("min-effect", "MEASURE=SIZE", "Drift", "The least shift to alert on. Repeatable."),
    ] = None
    min_viewers: Annotated[
        int, option("min-viewers", "N", "Drift", "Skip steps with fewer viewers.")
    ] = 10


@commands.command()
@grouped
def monitor(
    impressions: Impressions,
    measures: RollingOptions,
    reading: ImpressionOptions,
    speed: o.Speed = "max",
    out: o.Out = o.DEFAULT_OUT,
    per_viewer: Annotated[
        bool, option("per-viewer", None, "Output", "Also write viewers.parquet.")
    ] = False,
    serve: Annotated[
        bool, option("serve", None, "Output", "Serve the live page and /metrics.")
    ] = False,
    listen: o.Listen = o.DEFAULT_LISTEN,
    watch: Watch = None,
    config: o.Config = None,
) -> None:
    """Measure files of impressions, or JSON lines on standard input (-). Needs no broker."""
    from feedskew.commands.monitor import monitor

    plan, address = plan_of(measures, reading), listen if serve else None
    monitor(impressions, plan, out, per_viewer, address, _watched(watch), o.speed_of(speed))


@commands.command()
@grouped
def replay(
    impressions: Impressions,
    brokers: o.KafkaOptions,
    reading: ImpressionOptions,
    partitions: o.Partitions = None,
    wire: o.Wire = "arrow",
    speed: o.Speed = "max",
    config: o.Config = None,
) -> None:
    """Send files of impressions to a new Kafka pipeline, in time order."""
    from feedskew.commands.replay import replay

    replay(impressions, plan_of(reading), brokers.cluster(), partitions, wire, o.speed_of(speed))


@commands.command()
@grouped
def worker(
    brokers: o.KafkaOptions,
    measures: RollingOptions,
    partitions: o.Partitions = None,
    skip_lost: Annotated[
        bool,
        typer.Option(
            "--skip-lost",
            help="Carry on after retention deleted records, without the windows that need them.",
            rich_help_panel="Kafka",
        ),
    ] = False,
    column: Column = None,
    listen: o.Listen = o.DEFAULT_LISTEN,
    watch: Watch = None,
    archive: Annotated[
        Path | None, option("archive", "DIR", "Output", "Keep impressions and windows as Parquet.")
    ] = None,
    config: o.Config = None,
) -> None:
    """Measure a Kafka pipeline, live or replayed. Start more workers to share the load."""
    from feedskew.commands.worker import worker

    plan = plan_of(measures, column=column)
    worker(plan, brokers.cluster(), partitions, listen, _watched(watch), archive, skip_lost)


def _watched(viewers: list[str] | None) -> list[str]:
    if len(viewers or ()) > MAX_WATCHED:
        raise FeedskewError(
            f"At most {MAX_WATCHED} viewers can be watched. For all, use monitor --per-viewer."
        )
    return viewers or []
