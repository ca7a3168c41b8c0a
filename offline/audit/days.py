"""Calendar days in a time zone, numbered from 1970-01-01. The engine sees each as 24 hours."""

from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from monitors.arrays import Ints
from monitors.windows import Windows

DAY_MS = 86_400_000
DAILY = Windows(DAY_MS, DAY_MS, 0)
WEEKLY = Windows(7 * DAY_MS, 7 * DAY_MS, 0)
DATE_OF_DAY = "DATE '1970-01-01' + day::INT"
"""SQL for the date of the number in the column `day`."""


class Days:
    def __init__(self, zone: ZoneInfo, windows: Windows) -> None:
        self.zone = zone
        # Shorter steps fall on multiples from the epoch, as they do for `monitor`.
        self._steps_are_days = windows.step_ms % DAY_MS == 0

    def of(self, time_ms: Ints) -> Ints:
        if not len(time_ms):
            return time_ms
        first, last = int(time_ms.min()) // DAY_MS - 1, int(time_ms.max()) // DAY_MS + 1
        starts = [_start_ms(self.zone, day) for day in range(first, last + 1)]
        return np.searchsorted(starts, time_ms, side="right") + (first - 1)

    def engine_time(self, time_ms: Ints) -> Ints:
        return self.of(time_ms) * DAY_MS if self._steps_are_days else time_ms

    def last_in(self, window_ends: pa.ChunkedArray) -> pa.Date32Array:
        """The last day that each window reaches into."""
        days = self.of(np.asarray(window_ends.cast(pa.int64())) - 1)
        return pa.array(days.astype(np.int32), pa.date32())

    def true_end(self, engine_end_ms: int) -> int:
        if self._steps_are_days:
            return _start_ms(self.zone, engine_end_ms // DAY_MS)
        return engine_end_ms


@cache
def _start_ms(zone: ZoneInfo, day: int) -> int:
    return int((datetime(1970, 1, 1, tzinfo=zone) + timedelta(day)).timestamp()) * 1000
