"""From single runs to means over replicates, with 95% intervals."""

from collections.abc import Iterable

import pyarrow as pa

from monitors.arrays import Floats
from offline.simulation.grid import CELL_COLUMNS, Grid
from offline.simulation.meter import MEASURES
from offline.statistics import Sample, level
from offline.tables import COUNT, REAL, TEXT, table_of
from replay.feeds.simulation import WINDOW_TICKS

_DIFFERENCES = (
    CELL_COLUMNS
    | {"against": TEXT, "tick": COUNT, "measure": TEXT}
    | dict.fromkeys(("difference", "low", "high"), REAL)
)


def summary_tick(grid: Grid) -> int:
    """The end of the last whole window, when most has been seen; else the last tick."""
    return grid.ticks // WINDOW_TICKS * WINDOW_TICKS or grid.ticks


def tick_means(runs: pa.Table, grid: Grid) -> pa.Table:
    """A row for each cell and tick. A replicate with no value at a tick is left out there."""
    keys = [cell._asdict() | {"tick": n + 1} for cell in grid.cells for n in range(grid.ticks)]
    means, bounds = pa.Table.from_pylist(keys).to_pydict(), {}
    for name in (*MEASURES, "rho"):
        values = _by_replicate(runs, grid, name).reshape(-1, grid.replicates)
        means[name], low, high = map(_rounded, zip(*map(_estimate, values), strict=True))
        if name in MEASURES:
            bounds[f"{name}_low"], bounds[f"{name}_high"] = low, high
    return pa.table(means | bounds)


def differences(runs: pa.Table, grid: Grid) -> pa.Table:
    """Each ranker less the first, at the summary tick.

    A replicate's rankers share their labels and posts, so much of their noise cancels in pairs.
    """
    settings, tick = len(grid.cells) // len(grid.rankers), summary_tick(grid)
    values = {name: _by_replicate(runs, grid, name)[:, tick - 1] for name in MEASURES}
    rows = [
        (*cell, grid.rankers[0], tick, name, *_estimate(own[number] - own[number % settings]))
        for number, cell in enumerate(grid.cells)
        for name, own in values.items()
        if number >= settings
    ]
    return table_of(rows, _DIFFERENCES)


def _by_replicate(runs: pa.Table, grid: Grid, name: str) -> Floats:
    """Indexed by cell, tick and replicate."""
    values: Floats = runs[name].to_numpy()
    return values.reshape(-1, grid.replicates, grid.ticks).transpose(0, 2, 1)


def _estimate(values: Floats) -> tuple[float | None, ...]:
    found = level(Sample.in_order(values))
    return found.mean, found.low, found.high


def _rounded(values: Iterable[float | None]) -> pa.Array:
    return pa.array([value and round(value, 12) for value in values], REAL)
