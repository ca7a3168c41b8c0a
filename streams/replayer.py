"""Sends history to a pipeline, with the marks that move its clock."""

import itertools
import time
from collections.abc import Iterator

from monitors.errors import FeedskewError
from replay.pacing import paced
from replay.readers.ahead import read_ahead
from replay.readers.history import Arrivals
from streams.pipeline import Pipeline
from streams.sender import Sender
from streams.topics import IMPRESSIONS
from streams.wire.control import Mark
from streams.wire.encode import WIRES

# Through a gap in a paced replay, marks need not come with every tick.
_IDLE_MARK_S = 0.5


def require_unused(pipeline: Pipeline) -> None:
    if claim := pipeline.ledger.read().claim:
        raise _used(pipeline, "is live" if claim.mode == "live" else "has had a replay")
    if any(pipeline.ledger.bounds(IMPRESSIONS, number)[1] for number in range(pipeline.partitions)):
        raise _used(pipeline, "has impressions")


def send_history(
    pipeline: Pipeline, history: Iterator[Arrivals], wire: str, speed: float | None = None
) -> Iterator[int]:
    """`history` is in order, and not empty. Yields how many impressions the broker has."""
    encode = WIRES[wire]
    chunks = (
        (part, [*encode(part.batch, pipeline.partitions)] if len(part.batch) else [])
        for part in read_ahead(paced(history, speed) if speed else history)
    )
    # The claim waits for the first chunk, so that bad input does not use the pipeline up.
    first = next(chunks)
    require_unused(pipeline)
    if not pipeline.ledger.claim("replay", pipeline.partitions)[1]:
        raise _used(pipeline, "was claimed a moment ago")

    # One chunk is sent while the broker stores the one before.
    sender, earlier = pipeline.sender(), pipeline.sender()
    sent, last_ms, marked_at = 0, None, 0.0
    for part, records in itertools.chain([first], chunks):
        sender, earlier = earlier, sender
        sender.send_all(IMPRESSIONS, records)
        # A mark must not vouch for a record that failed.
        earlier.confirm()
        if last_ms is not None and (records or time.monotonic() > marked_at + _IDLE_MARK_S):
            _mark(sender, pipeline.partitions, Mark(last_ms))
            marked_at = time.monotonic()
        yield sent
        sent, last_ms = sent + len(part.batch), part.settled_ms
    sender.confirm()
    _mark(sender, pipeline.partitions, Mark(last_ms or 0, is_last=True))
    sender.confirm()
    yield sent


def _mark(sender: Sender, partitions: int, mark: Mark) -> None:
    sender.send_all(IMPRESSIONS, ((number, None, mark.encode()) for number in range(partitions)))


def _used(pipeline: Pipeline, how: str) -> FeedskewError:
    return FeedskewError(
        f"The pipeline {pipeline.cluster.pipeline} {how}, and a replay needs one to itself. "
        "Choose a new name with --pipeline."
    )
