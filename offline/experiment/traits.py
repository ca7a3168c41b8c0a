"""The labels that an experiment measures: the accounts' own, or drawn over a grid."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from monitors.accounts import Accounts
from monitors.cores import THREADS
from monitors.errors import FeedskewError
from monitors.settings import MAX_TRAITS, Settings
from monitors.study import Study
from monitors.traits import Trait
from monitors.windows import Windows
from offline.experiment.design import PREVALENCES, RHOS, Design
from replay.feeds.labels import Swapped, correlation, draw_labels, swap_to
from replay.feeds.network import Network
from replay.feeds.tables import label_cells
from replay.rankers.batches import Labels

_IN_WORDS = {"=": "is", ">": "over", ">=": "from", "<": "under", "<=": "to"}


@dataclass(frozen=True)
class Labelling:
    column: str
    """Its name in a table of accounts."""
    labels: Labels
    rho: float
    rho_target: float | None = None


@dataclass(frozen=True)
class Traits:
    study: Study
    labellings: Sequence[Labelling]
    """Beside `study.traits`."""
    notices: Sequence[str] = ()

    @classmethod
    def real(cls, network: Network, settings: Settings, accounts: Accounts) -> Self:
        labellings = [
            Labelling(
                f"{trait.column}_{_IN_WORDS[trait.operator]}_{trait.value}",
                labels,
                correlation(labels, network.followers),
            )
            for trait, labels in zip(settings.traits, network.labels(accounts), strict=True)
        ]
        return cls(_study(network, settings, accounts), labellings)

    @classmethod
    def of(
        cls,
        network: Network,
        settings: Settings,
        labellings: Sequence[Labelling],
        notices: Sequence[str] = (),
    ) -> Self:
        traits = tuple(Trait(own.column, "=", "true") for own in labellings)
        settings, cells = replace(settings, traits=traits), pa.array(["0", "1"])
        columns = {own.column: cells.take(own.labels) for own in labellings}
        accounts = Accounts(pa.table({"account": network.ids, **columns}), settings)
        return cls(_study(network, settings, accounts), labellings, notices)

    @classmethod
    def drawn(cls, network: Network, settings: Settings, design: Design) -> Self:
        shares = sorted({*map(float, design.prevalence or PREVALENCES)})
        targets = sorted({*map(float, design.rho or RHOS)})
        if len(shares) * len(targets) > MAX_TRAITS:
            raise FeedskewError(
                f"--prevalence and --rho make {len(shares) * len(targets)} pairs, and one run "
                f"measures at most {MAX_TRAITS}. Give fewer."
            )
        with ThreadPoolExecutor(THREADS) as pool:
            rows = pool.map(lambda share: _swapped(network, share, targets, design.seed), shares)
        labellings, notices = [], []
        for share, row in zip(shares, rows, strict=True):
            labellings += [
                Labelling(f"p{share}_rho{target}", own.labels, own.rho, target)
                for target, own in row.items()
            ]
            notices += [
                f"At prevalence {share:g} these accounts allow a rho of at "
                f"{'most' if target >= own.rho - 1e-12 else 'least'} {own.rho:.3f}, so targets "
                f"from {target:g} on run once, there."
                for target, own in row.items()
                if own.at_limit
            ]
        return cls.of(network, settings, labellings, notices)

    def table(self) -> pa.Table:
        return pa.table(
            {
                "trait": pa.array(self.study.traits, pa.string()),
                "prevalence": pa.array(self.study.prevalence, pa.float64()),
                "rho": pa.array([round(own.rho, 12) for own in self.labellings], pa.float64()),
                "rho_target": pa.array([own.rho_target for own in self.labellings], pa.float64()),
            }
        )

    def accounts(self, network: Network) -> pa.Table:
        labels = {own.column: label_cells(own.labels) for own in self.labellings}
        return pa.table({"account": network.ids, "followers": network.followers, **labels})


def _study(network: Network, settings: Settings, accounts: Accounts) -> Study:
    """With windows that do not overlap, the engine counts each impression only once."""
    days = replace(settings, windows=Windows.parse("24h", "24h", "0"))
    return Study(days, accounts, [network.follow_keys()])


def _swapped(
    network: Network, share: float, targets: Sequence[float], seed: int
) -> dict[float, Swapped]:
    """By target. One draw serves them all, and none depends on which others are asked for."""
    stream = [seed, *np.array([share]).view(np.uint32).tolist()]
    labels = draw_labels(len(network), share, np.random.default_rng(stream))
    found: dict[float, Swapped] = {}
    for outward in ([t for t in targets if t >= 0], [t for t in targets[::-1] if t < 0]):
        for target in outward:
            random = np.random.default_rng([*stream, 1])
            found[target] = swap_to(labels, network.followers, target, random)
            if found[target].at_limit:
                break
    return dict(sorted(found.items()))
