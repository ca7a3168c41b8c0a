"""From single runs to means over replicates, with 95% intervals."""

from typing import Any

import numpy as np
import pyarrow as pa

from monitors.arrays import Floats
from offline.simulation.grid import Grid
from offline.simulation.meter import MEASURES
from offline.statistics.levels import Level, Sample, level
from replay.feeds.simulation import WINDOW_TICKS


def summary_tick(grid: Grid) -> int:
    """The end of the last whole window, when most has been seen; else the last tick."""
    return grid.ticks // WINDOW_TICKS * WINDOW_TICKS or grid.ticks


def tick_means(runs: pa.Table, grid: Grid) -> pa.Table:
    """A row for each cell and tick. A replicate with no value at a tick is left out there."""
    keys = [cell._asdict() | {"tick": n + 1} for cell in grid.cells for n in range(grid.ticks)]
    levels = {
        name: [*map(_level, _by_replicate(runs, grid, name).reshape(-1, grid.replicates))]
        for name in (*MEASURES, "rho")
    }
    table = pa.Table.from_pylist(keys)
    for name, own in levels.items():
        table = table.append_column(name, _floats([one.mean for one in own]))
    for name in MEASURES:
        table = table.append_column(f"{name}_low", _floats([one.low for one in levels[name]]))
        table = table.append_column(f"{name}_high", _floats([one.high for one in levels[name]]))
    return table


def differences(runs: pa.Table, grid: Grid) -> pa.Table:
    """Each ranker less the first, at the summary tick.

    A replicate's rankers share their labels and posts, so much of their noise cancels in pairs.
    """
    settings, tick = len(grid.cells) // len(grid.rankers), summary_tick(grid)
    values = {name: _by_replicate(runs, grid, name)[:, tick - 1] for name in MEASURES}
    rows = [
        (*cell, grid.rankers[0], tick, name, *_level(own[number] - own[number % settings])[1:4])
        for number, cell in enumerate(grid.cells)
        for name, own in values.items()
        if number >= settings
    ]
    schema = pa.schema(
        {"ranker": pa.string(), "length": pa.int64(), "prevalence": pa.float64()}
        | {"against": pa.string(), "tick": pa.int64(), "measure": pa.string()}
        | dict.fromkeys(("difference", "low", "high"), pa.float64())
    )
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)


def _by_replicate(runs: pa.Table, grid: Grid, name: str) -> Floats:
    """Indexed by cell, tick and replicate."""
    values: Floats = runs[name].to_numpy()
    return values.reshape(-1, grid.replicates, grid.ticks).transpose(0, 2, 1)


def _level(values: Floats) -> Level:
    return level(Sample.of(np.arange(len(values)), values))


def _floats(values: list[Any]) -> pa.Array:
    return pa.array([value and round(value, 12) for value in values], pa.float64())
