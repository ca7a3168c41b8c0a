"""Wires a user's archive to an experiment, and its feeds to wherever they are wanted."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

from feedskew.plan import Plan
from monitors.errors import FeedskewError
from offline.experiment.design import Design
from offline.experiment.report import report
from offline.experiment.run import run
from offline.experiment.shortfalls import check_archive, check_sessions, left_out
from offline.experiment.tables import tabulate
from offline.experiment.traits import Traits
from offline.experiment.trial import Trial
from offline.output import Output
from offline.wording import counted
from replay.feeds.archive import SessionBuilder
from replay.feeds.archive_posts import PostArchive
from replay.feeds.network import Network
from replay.feeds.tables import follow_batches
from replay.rankers.base import Setup
from replay.rankers.registry import make_ranker

if TYPE_CHECKING:
    from feedskew.destination import Destination

Progress = Callable[[str, int, int | None], None]
"""Takes what is being done, how much of it is done, and out of how much if that is known."""


@dataclass(frozen=True)
class Experiment:
    results: pa.Table
    """One row for each ranker, length and trait."""
    comparisons: pa.Table
    """Paired tests between rankers and between lengths."""
    about: str
    """What the results rest on."""
    notices: list[str]
    """What was left out or changed, and why."""


def run_experiment(
    plan: Plan,
    design: Design,
    output: Output,
    destination: "Destination | None" = None,
    progress: Progress = lambda *_: None,
) -> Experiment:
    _check(plan, design)
    zone = plan.zone
    progress("Reading follows", 0, None)
    counts = () if plan.accounts is None else plan.follower_count_batches()
    network = Network(plan.follow_batches(), counts)
    setup = Setup(network.followers, design.seed, network.ids, design.base, design.tolerance)
    rankers = design.named_rankers(setup)
    columns = [*dict.fromkeys(name for own in rankers.values() for name in own.columns)]

    with ThreadPoolExecutor(1) as labeller:
        coming = labeller.submit(_traits, plan, design, network)

        def on_read(posts: int) -> None:
            if coming.done():
                coming.result()  # a fault in the traits need not wait for the last post
            progress("Reading posts", posts, None)

        archive = PostArchive(plan.post_batches(columns), network, columns, on_read)
        builder = SessionBuilder(network.graph, design.every_day, design.min_candidates)
        traits = coming.result()
    check_archive(design, archive, rankers)
    compared = design.compared(bool(archive.reposts))
    rankers |= {name: make_ranker(name, setup) for name in compared if name not in rankers}
    trial = Trial(design, rankers, compared, network, traits, builder)

    def feeds() -> Iterator[pa.RecordBatch]:
        def on_done(posts: int) -> None:
            progress("Ranking posts", posts, archive.kept)

        on_done(0)
        yield from run(trial, archive, builder, zone, output, bool(destination), on_done)
        check_sessions(design, builder)

    delivery = []
    if destination:
        follows = follow_batches(network.graph, network.ids)
        impressions = destination.deliver(feeds(), traits.accounts(network), follows)
        delivery = [destination.describe(impressions)]
    else:
        deque(feeds(), 0)

    progress("Testing differences", 0, None)
    results, comparisons = tabulate(trial, output)
    (days,) = output.fetch("SELECT count(DISTINCT day) AS days FROM days")["days"].to_pylist()
    about = (
        f"{counted(builder.sessions, 'session')} of "
        f"{counted(results['viewers'][0].as_py(), 'viewer')} on {counted(days, 'day')} "
        f"({plan.timezone}), with {builder.candidates:,} candidates from {archive.kept:,} posts. "
        f"NDCG is against {design.base}; the seed is {design.seed}."
    )
    notices = [*plan.notes()]
    if plan.settings.traits:
        source = "--prevalence" if plan.settings.prevalence else "the accounts table"
        notices.append(f"The prevalence comes from {source}.")
    notices += [*left_out(trial, archive, builder), *traits.notices]
    output.write_report(report(results, comparisons, design.base, about, notices))
    return Experiment(results, comparisons, about, notices + delivery)


def _check(plan: Plan, design: Design) -> None:
    """What can be found out before reading anything."""
    if plan.settings.traits and plan.accounts is None:
        raise FeedskewError("--trait needs the accounts' labels. Add --accounts.")
    if plan.settings.traits and design.rho:
        raise FeedskewError("--rho is for a drawn trait. Leave out either it or --trait.")


def _traits(plan: Plan, design: Design, network: Network) -> Traits:
    if (accounts := plan.load_accounts()) is None:
        return Traits.drawn(network, plan.settings, design)
    return Traits.real(network, plan.settings, accounts)
