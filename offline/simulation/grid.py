"""What to simulate."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from monitors.errors import FeedskewError
from offline.options import require_count, require_tolerance
from offline.tables import COUNT, REAL, TEXT
from replay.feeds.simulation import CANDIDATES

MAX_TICKS, MAX_REPLICATES = 10_000, 1_000


class Cell(NamedTuple):
    ranker: str
    length: int
    prevalence: float


CELL_COLUMNS = {"ranker": TEXT, "length": COUNT, "prevalence": REAL}


@dataclass(frozen=True, kw_only=True)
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
        require_count("seed", self.seed, 0)
        require_tolerance(self.tolerance)

    @property
    def cells(self) -> list[Cell]:
        return [Cell(*values) for values in product(self.rankers, self.lengths, self.prevalences)]

    def feed(self, cell: Cell) -> str:
        """The name of a cell's feed, among impressions."""
        return cell.ranker if len(self.lengths) == 1 else f"{cell.ranker}/{cell.length}"
