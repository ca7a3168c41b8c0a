"""Loads the compiled loops before a worker joins, so that no partition has to wait for that."""

from collections import deque
from dataclasses import replace

import numpy as np
import pyarrow as pa

from monitors.study import Study
from monitors.windows import Windows
from replay.readers.layout import Layout
from streams.protocol.book import Start
from streams.protocol.partition import Job, Partition
from streams.wire.control import Mark
from streams.wire.decode import Decoder
from streams.worker.whole_batches import records_of

_WINDOWS = Windows(2000, 1000, 0)


def rehearse(study: Study) -> None:
    """Take one impression through a short window, in a partition that is then dropped."""
    job = Job(study.over(_WINDOWS), "", 2, "replay")
    impression, end = b'{"time": 0, "viewer": "v", "author": "a"}', Mark(9000, is_last=True)
    values = pa.array([impression, end.encode()], pa.binary_view())
    records = replace(
        records_of([], 0), offsets=np.arange(2), append_ms=np.arange(2), values=values, keys=values
    )
    decoder = Decoder(Layout(), study.label_columns)
    for number in range(job.partitions):
        deque(Partition(number, job, Start()).process(decoder.decode(records)), 0)
