"""The simulator, from Python and for `feedskew simulate`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from feedskew.plan import Plan
from monitors.errors import FeedskewError
from offline.options import listed
from offline.output import Output, output
from offline.simulation.grid import Grid
from offline.simulation.means import differences, tick_means
from offline.simulation.report import report
from offline.simulation.runs import Runs
from offline.simulation.society import generated_society, real_society
from replay.rankers.base import Setup
from replay.rankers.registry import UNTRAINED, ranker_names
from replay.readers.files import Table

_PREVALENCE = 0.15


@dataclass(frozen=True)
class Simulation:
    ticks: pa.Table
    """One row for each ranker, length, prevalence and tick: means over replicates."""
    runs: pa.Table
    """The same for each replicate."""
    differences: pa.Table
    """Each ranker less the first, paired by replicate."""


def simulate(*, out: str | os.PathLike[str] | None = None, **options: Any) -> Simulation:
    """Run the agent-based model. With `out`, also write its files and report there.

    The options are those of `feedskew simulate`: `rankers`, `lengths`, `prevalence`, `rho`,
    `ticks`, `replicates`, `seed`, `base`, `tolerance`, `population`, `core`, `follows`, `accounts`,
    `trait`, `unlisted` and `columns`.

    >>> simulate(rankers="random", population=2000, core=100, ticks=3).ticks["tick"].to_pylist()
    [1, 2, 3]
    """
    runs = Request(**options).runs()
    for notice in notices(runs):
        warnings.warn(notice, stacklevel=2)
    if out is None:
        return _finished(runs)
    with output(out) as files:
        return finish_into(files, runs)


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of a simulation, as users give them."""

    rankers: str | Sequence[str] = UNTRAINED
    lengths: str | int | Sequence[str | int] = 30
    prevalence: str | float | Sequence[str | float] | None = None
    rho: str | float | Sequence[str | float] | None = None
    ticks: int = 36
    replicates: int = 1
    seed: int = 0
    base: str = Setup.base
    tolerance: float = Setup.tolerance
    population: int | None = None
    core: int | None = None
    follows: Table | None = None
    accounts: Table | None = None
    trait: str | Sequence[str] | None = None
    unlisted: str = "unlabelled"
    columns: Mapping[str, str] = field(default_factory=dict)

    def runs(self) -> Runs:
        self._refuse_conflicts()
        shares, rhos = listed("prevalence", self.prevalence, float), listed("rho", self.rho, float)
        traits = [self.trait] if isinstance(self.trait, str) else self.trait or ()
        for option, count in {"rho": len(rhos), "trait": len(traits)}.items():
            if count > 1:
                raise FeedskewError(f"A simulation takes one --{option}. Run it once for each.")
        plan = Plan(
            trait=traits,
            prevalence=shares if traits else (),
            accounts=self.accounts,
            follows=self.follows,
            unlisted=self.unlisted,
            columns=self.columns,
        )
        accounts = plan.load_accounts()
        grid = Grid(
            rankers=ranker_names(listed("rankers", self.rankers, str)),
            lengths=listed("lengths", self.lengths, int),
            prevalences=shares or (accounts.prevalence if accounts else [_PREVALENCE]),
            rho=rhos[0] if rhos else None,
            ticks=self.ticks,
            replicates=self.replicates,
            seed=self.seed,
            base=self.base,
            tolerance=self.tolerance,
        )
        if self.follows is None:
            return Runs(generated_society(self.population, self.core, self.seed), grid)
        counts = () if self.accounts is None else plan.follower_count_batches()
        society = real_society(plan.follow_batches(), counts, accounts, self.core, self.seed)
        return Runs(society, grid)

    def _refuse_conflicts(self) -> None:
        if self.follows is None and self.accounts is not None:
            raise FeedskewError("--accounts describes your own graph. Add its --follows.")
        if self.follows is not None and self.population is not None:
            raise FeedskewError("--population sizes a generated graph. Leave it or --follows out.")
        if self.trait and self.accounts is None:
            raise FeedskewError("--trait names a column of --accounts. Add that, and --follows.")
        if self.trait and self.rho is not None:
            raise FeedskewError("--rho swaps drawn labels, not real ones. Leave it or --trait out.")


def notices(runs: Runs) -> list[str]:
    return [
        f"At prevalence {prevalence:g} this graph cannot reach rho {runs.grid.rho:g}. The "
        f"simulation runs at its limit, {labels.rho:.3f}."
        for prevalence, labels in runs.first_labels.items()
        if labels.at_limit
    ]


def finish_into(files: Output, runs: Runs) -> Simulation:
    done = _finished(runs)
    for name, table in vars(done).items():
        files.store(name, table)
    files.write_csv("ticks", done.ticks)
    files.write_report(report(runs.society, runs.grid, done.ticks, done.differences, notices(runs)))
    return done


def _finished(runs: Runs) -> Simulation:
    rows = runs.finish()
    return Simulation(tick_means(rows, runs.grid), rows, differences(rows, runs.grid))
