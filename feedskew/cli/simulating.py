"""The commands that run the simulator."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import typer

from feedskew.cli import options as o
from feedskew.cli.groups import grouped, plan_of
from feedskew.cli.input_options import Column
from feedskew.cli.ranking import Base, Tolerance
from feedskew.cli.source_options import SourceOptions

commands = typer.Typer()


@dataclass(frozen=True)
class SimulationOptions:
    """None leaves the choice to `Request`."""

    rankers: Annotated[
        list[str] | None,
        o.option(
            "rankers",
            "A,B",
            "Grid",
            "Names, module:name, or all; else the five that need no training.",
        ),
    ] = None
    prevalence: Annotated[
        list[str] | None,
        o.option("prevalence", "P,..", "Grid", "The share of accounts with the trait; else 0.15."),
    ] = None
    rho: Annotated[
        list[str] | None,
        o.option("rho", "R", "Grid", "Swap labels to this correlation with followers."),
    ] = None
    lengths: Annotated[
        list[str] | None, o.option("lengths", "N,..", "Grid", "Posts in a feed; else 30.")
    ] = None
    ticks: Annotated[int | None, o.option("ticks", "N", "Grid", "Hours to simulate; else 36.")] = (
        None
    )
    replicates: Annotated[
        int | None, o.option("replicates", "N", "Grid", "Two or more give intervals; else 1.")
    ] = None
    base: Base = None
    tolerance: Tolerance = None
    population: Annotated[
        int | None, o.option("population", "N", "Graph", "Accounts to generate; else 173000.")
    ] = None
    core: Annotated[
        int | None, o.option("core", "N", "Graph", "Accounts whose feeds are traced; else 5599.")
    ] = None
    follows: Annotated[
        str | None, o.option("follows", "FILE", "Graph", "Your graph, in place of a generated one.")
    ] = None
    accounts: Annotated[
        str | None, o.option("accounts", "FILE", "Graph", "Its labels, or counts of followers.")
    ] = None
    trait: Annotated[
        list[str] | None,
        o.option("trait", "TRAIT", "Graph", "A real trait, in place of a drawn one."),
    ] = None
    unlisted: Annotated[
        str | None, o.option("unlisted", "unlabelled|negative", "Graph", "Those not in --accounts.")
    ] = None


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


@commands.command()
@grouped
def simulate(
    model: SimulationOptions,
    source: SourceOptions,
    brokers: o.KafkaOptions,
    column: Column = None,
    seed: o.Seed = 0,
    out: o.Out = o.DEFAULT_OUT,
    config: o.Config = None,
) -> None:
    """See what rankers do to a simulated platform, hour by hour. Needs no input."""
    from feedskew.commands.simulate import simulate
    from feedskew.simulation import Request

    given = {name: value for name, value in asdict(model).items() if value is not None}
    request = Request(**given, seed=seed, columns=plan_of(column=column).columns)
    simulate(request, out, source.destination(brokers))
