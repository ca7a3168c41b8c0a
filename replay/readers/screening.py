"""In a stream a bad row is rejected, with a reason, and its neighbours are counted."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from monitors.arrays import Ints
from monitors.errors import FeedskewError
from monitors.outcomes import Outcome
from monitors.rows import Rows
from monitors.study import Study
from replay.readers.cells import OVER_LIMIT
from replay.readers.source import Block

_DETAILS = {
    Outcome.EXPIRED: (
        "it came after all its windows had closed; history belongs in a file for `feedskew "
        "monitor`, or for `feedskew replay` with a new --pipeline"
    ),
    Outcome.FUTURE: "it is dated over 5 minutes after it came in; check the sender's clock",
    Outcome.MISPLACED: (
        "its viewer belongs on another partition; key each record by its viewer, and under "
        "librdkafka set partitioner=murmur2_random"
    ),
    Outcome.TOO_MANY_FEEDS: "its step has too many feeds already; keep ids out of feed names",
    Outcome.REPLAY_OVER: "this pipeline's replay has ended; send it to a new --pipeline",
}


class Rejection(NamedTuple):
    record: int
    reason: Outcome
    detail: str
    items: list[int] | None
    """Which of the record's impressions, counted from 0; None for all."""


def screened(study: Study, batch: pa.RecordBatch, block: Block, apart: Ints | None = None) -> Rows:
    """Encode a batch, and reject the rows that have a problem."""
    rows = study.encode(batch, apart)
    block.problems = study.complaints(batch, rows) | block.problems
    for row, problem in block.problems.items():
        is_large = problem.startswith(OVER_LIMIT)
        rows.outcome[row] = Outcome.OVERSIZED if is_large else Outcome.MALFORMED
    return rows


def strictly_encoded(study: Study, batch: pa.RecordBatch, apart: Ints | None = None) -> Rows:
    """Outside a stream, a label that cannot be read stops the run."""
    rows = study.encode(batch, apart)
    for complaint in study.complaints(batch, rows).values():
        raise FeedskewError(f"In the impressions, {complaint}. Correct that cell or empty it.")
    return rows


def rejections(rows: Rows, records: Ints, problems: Mapping[int, str]) -> Iterator[Rejection]:
    """One for each record and reason. `records` gives each row's record, in ascending order."""
    rejected = np.flatnonzero(~rows.accepted)
    if not len(rejected):
        return
    keys = records[rejected] * len(Outcome) + rows.outcome[rejected]
    order = np.argsort(keys, kind="stable")
    for group in np.split(rejected[order], np.flatnonzero(np.diff(keys[order])) + 1):
        record, reason = int(records[group[0]]), Outcome(int(rows.outcome[group[0]]))
        start, stop = np.searchsorted(records, [record, record + 1])
        items = None if len(group) == stop - start else (group - start).tolist()
        yield Rejection(record, reason, problems.get(group[0]) or _DETAILS[reason], items)
