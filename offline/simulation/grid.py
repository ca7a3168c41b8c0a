"""What to simulate."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Integral
from typing import NamedTuple

from monitors.errors import FeedskewError
from replay.feeds.simulation import CANDIDATES

MAX_TICKS, MAX_REPLICATES = 10_000, 1_000


class Cell(NamedTuple):
    ranker: str
    length: int
    prevalence: float


@dataclass(frozen=True)
class Grid:
    rankers: Sequence[str]
    lengths: Sequence[int]
    prevalences: Sequence[float]
    rho: float | None
    ticks: int
    replicates: int
    seed: int
    base: str
    tolerance: float

    def __post_init__(self) -> None:
        lists = {"rankers": self.rankers, "lengths": self.lengths, "prevalence": self.prevalences}
        for option, values in lists.items():
            if not values or len(set(values)) < len(values):
                raise FeedskewError(f"--{option} takes at least one value, and each only once.")
        for length in self.lengths:
            require_count("lengths", length, 1, CANDIDATES)
        require_count("ticks", self.ticks, 1, MAX_TICKS)
        require_count("replicates", self.replicates, 1, MAX_REPLICATES)
        require_count("seed", self.seed, 0, 2**63 - 1)
        if not self.tolerance >= 0:
            raise FeedskewError(f"--tolerance is 0 or more authors; not {self.tolerance}.")

    @property
    def cells(self) -> list[Cell]:
        return [Cell(*values) for values in product(self.rankers, self.lengths, self.prevalences)]

    def feed(self, cell: Cell) -> str:
        """The name of a cell's feed, among impressions."""
        return cell.ranker if len(self.lengths) == 1 else f"{cell.ranker}/{cell.length}"


def require_count(option: str, value: object, lowest: int, highest: int) -> None:
    if not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise FeedskewError(
            f"--{option} takes whole numbers from {lowest:,} to {highest:,}; not {value!r}."
        )
