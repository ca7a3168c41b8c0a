"""The command that re-ranks an archive."""

from dataclasses import asdict, dataclass
from typing import Annotated

import typer

from feedskew.cli import options as o
from feedskew.cli.groups import grouped, plan_of
from feedskew.cli.input_options import TableOptions
from feedskew.cli.options import option
from feedskew.cli.source_options import SourceOptions

commands = typer.Typer()

Base = Annotated[
    str | None, option("base", "RANKER", "Grid", "What calibrated re-ranks; else popularity.")
]
Tolerance = Annotated[
    float | None, option("tolerance", "AUTHORS", "Grid", "How far calibrated may stray; else 0.75.")
]


@dataclass(frozen=True)
class ArchiveOptions:
    posts: Annotated[str, option("posts", "FILE", "Input", "The time and author of each post.")]
    follows: Annotated[str, option("follows", "FILE", "Input", "Who follows whom.")]
    accounts: Annotated[
        str | None, option("accounts", "FILE", "Input", "Labels, or counts of followers.")
    ] = None
    trait: Annotated[
        list[str] | None,
        option("trait", "TRAIT", "Grid", "As in party=R. Repeatable. Without one, it is drawn."),
    ] = None
    unlisted: Annotated[
        str, option("unlisted", "unlabelled|negative", "Input", "Authors not in --accounts.")
    ] = "unlabelled"


@dataclass(frozen=True)
class GridOptions:
    """None leaves the choice to `Design`."""

    rankers: Annotated[
        list[str] | None,
        option(
            "rankers", "A,B", "Grid", "Names, module:name or column:NAME; else all that can run."
        ),
    ] = None
    lengths: Annotated[
        list[str] | None, option("lengths", "N,..", "Grid", "Posts read; else 10,50,100,all.")
    ] = None
    prevalence: Annotated[
        list[str] | None,
        option("prevalence", "P,..", "Grid", "To draw at, else 0.05,0.1,0.5; or that of --trait."),
    ] = None
    rho: Annotated[
        list[str] | None,
        option("rho", "R,..", "Grid", "Correlations with followers to draw at; else 0 to 0.55."),
    ] = None
    base: Base = None
    tolerance: Tolerance = None
    target: Annotated[
        str, option("target", "prevalence|follows", "Grid", "The share that calibrated aims for.")
    ] = "prevalence"
    every_day: Annotated[
        bool, option("every-day", None, "Grid", "A session each day, even without a post.")
    ] = False
    min_candidates: Annotated[
        int, option("min-candidates", "N", "Grid", "Leave out sessions with fewer posts.")
    ] = 10


@commands.command()
@grouped
def experiment(
    archive: ArchiveOptions,
    reading: TableOptions,
    grid: GridOptions,
    source: SourceOptions,
    brokers: o.KafkaOptions,
    seed: o.Seed = 0,
    out: o.Out = o.DEFAULT_OUT,
    config: o.Config = None,
) -> None:
    """Rebuild feeds from posts and follows, and see what each ranker would have shown."""
    from feedskew.commands.experiment import experiment
    from offline.experiment.design import Design

    given = {name: value for name, value in asdict(grid).items() if value is not None}
    design = Design.of(**given, seed=seed)
    plan = plan_of(archive, reading, prevalence=design.prevalence if archive.trait else None)
    experiment(plan, design, out, source.destination(brokers))
