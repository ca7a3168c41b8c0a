"""Plays history back at a multiple of the speed at which it happened."""

import time
from collections.abc import Iterator

import numpy as np

from replay.readers.history import Arrivals

_TICK_S = 0.05


def paced(history: Iterator[Arrivals], speed: float) -> Iterator[Arrivals]:
    """`history` is in order. Time moves on through a gap too, in batches without rows."""
    origin: tuple[float, int] | None = None
    for batch, arrival_ms, _ in history:
        origin = origin or (time.monotonic(), int(arrival_ms[0]))
        sent = 0
        while sent < len(batch):
            now_ms = int(
                min(origin[1] + (time.monotonic() - origin[0]) * 1000 * speed, arrival_ms[-1])
            )
            due = int(np.searchsorted(arrival_ms, now_ms, side="right"))
            yield Arrivals(batch[sent:due], arrival_ms[sent:due], now_ms)
            sent = due
            if sent < len(batch):
                time.sleep(_TICK_S)
