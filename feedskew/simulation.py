"""The simulator, from Python and for `feedskew simulate`."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from feedskew.plan import Plan
from monitors.errors import FeedskewError
from offline.output import Output, output
from offline.simulation.grid import Grid
from offline.simulation.means import differences, tick_means
from offline.simulation.report import report
from offline.simulation.runs import Runs
from offline.simulation.society import Society, generated_society, society_of
from replay.feeds.graph import ACCOUNTS, CORE
from replay.rankers.base import Setup
from replay.rankers.registry import RANKERS
from replay.readers.files import Table

_UNTRAINED = ("chronological", "random", "popularity", "minimize-rho", "calibrated")
_PREVALENCE = 0.15

_Value = TypeVar("_Value")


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
    with output(Path(out)) as files:
        return finish_into(files, runs)


@dataclass(frozen=True, kw_only=True)
class Request:
    rankers: str | Sequence[str] = _UNTRAINED
    lengths: int | Sequence[int] = 30
    prevalence: float | Sequence[float] | None = None
    rho: float | None = None
    ticks: int = 36
    replicates: int = 1
    seed: int = 0
    base: str = Setup.base
    tolerance: float = Setup.tolerance
    population: int | None = None
    core: int | None = None
    follows: Table | None = None
    accounts: Table | None = None
    trait: str | None = None
    unlisted: str = "unlabelled"
    columns: Mapping[str, str] = field(default_factory=dict)

    def runs(self) -> Runs:
        self._refuse_conflicts()
        shares = [] if self.prevalence is None else _listed(self.prevalence)
        plan = Plan(
            trait=self.trait or (),
            prevalence=shares if self.trait else (),
            accounts=self.accounts,
            follows=self.follows,
            unlisted=self.unlisted,
            columns=self.columns,
        )
        accounts = plan.load_accounts()
        if self.prevalence is None:
            shares = accounts.prevalence if accounts else [_PREVALENCE]
        names = self.rankers.split(",") if isinstance(self.rankers, str) else self.rankers
        rankers = [n for name in names for n in (RANKERS if name == "all" else [name.strip()])]
        choices = self.rho, self.ticks, self.replicates, self.seed, self.base, self.tolerance
        grid = Grid(rankers, _listed(self.lengths), shares, *choices)
        society = self._society(plan)
        return Runs(society.with_labels(accounts) if accounts else society, grid)

    def _society(self, plan: Plan) -> Society:
        if self.follows is None:
            population = ACCOUNTS if self.population is None else self.population
            core = max(population * CORE // ACCOUNTS, 1) if self.core is None else self.core
            return generated_society(population, core, self.seed)
        core = CORE if self.core is None else self.core
        society = society_of(plan.follow_batches(), core, self.seed)
        if self.accounts is None:
            return society
        return society.with_followers(plan.follower_count_batches())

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


def _listed(values: _Value | Iterable[_Value]) -> list[_Value]:
    return [*values] if isinstance(values, Iterable) else [values]
