"""Generated impressions: many viewers, heavy-tailed authors, 19-digit ids as text."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from monitors.arrays import Ints

START_MS = 1_714_521_600_000
DAY_MS = 86_400_000
TRAIT = "verified=true"

_CHUNK_ROWS = 600_000


@dataclass(frozen=True)
class Workload:
    impressions: int = 12_000_000
    days: int = 3
    viewers: int = 100_000
    authors: int = 1_000_000
    page: int = 30
    """How many impressions in a row share a time and a viewer."""
    churn: float = 0
    """The share of viewers and authors who are replaced each day."""

    @property
    def end_ms(self) -> int:
        return START_MS + self.days * DAY_MS

    @property
    def name(self) -> str:
        """Differs between workloads, and suits a file or a topic."""
        return "-".join(f"{value:.10g}" for value in astuple(self))

    def share(self, share: float) -> Self:
        """Fewer viewers, or more, who each see as much."""
        impressions, viewers = round(self.impressions * share), round(self.viewers * share)
        return replace(self, impressions=impressions, viewers=max(viewers, 1))

    def chunks(self) -> Iterator[pa.Table]:
        random = np.random.default_rng(0)
        for start in range(0, self.impressions, _CHUNK_ROWS):
            rows = np.arange(start, min(start + _CHUNK_ROWS, self.impressions))
            days = (rows - rows % self.page) * (self.days / self.impressions)
            viewers = random.integers(self.viewers, size=len(rows))[:: self.page].repeat(self.page)
            viewers = viewers[: len(rows)] + (days * self.churn * self.viewers).astype(int)
            # The chance of the author of rank r falls as r ** -0.8.
            authors = self.authors * (random.random(len(rows)) ** 5 + days * self.churn)
            yield pa.table(
                {
                    "time": START_MS + (days * DAY_MS).astype(np.int64),
                    "viewer": _ids(viewers + 10**9),
                    "author": _ids(authors.astype(np.int64)),
                    "feed": pa.array(["chronological", "ranked"]).take(viewers % 2),
                    "post": _ids(rows + 10**10),
                }
            )

    def write(self, path: Path) -> Path:
        chunks = self.chunks()
        first = next(chunks)
        with pq.ParquetWriter(path, first.schema) as writer:
            writer.write_table(first, row_group_size=120_000)
            for chunk in chunks:
                writer.write_table(chunk, row_group_size=120_000)
        return path

    def write_accounts(self, path: Path, prevalence: float = 0.1) -> Path:
        verified = np.random.default_rng(1).random(self.authors) < prevalence
        pq.write_table(
            pa.table({"account": _ids(np.arange(self.authors)), "verified": verified}), path
        )
        return path


def _ids(numbers: Ints) -> pa.Array:
    spread = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(1)
    return pa.array(spread + np.uint64(10**18) * (spread < 10**18)).cast(pa.string())
