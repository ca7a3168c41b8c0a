"""Takes an archive through a trial, batch by batch, on every core."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import tzinfo

import pyarrow as pa

from monitors.cores import THREADS
from monitors.measures import window_table
from monitors.sums import Sums
from offline.experiment.design import length_text
from offline.experiment.trial import WHOLE, Cell, Outcome, Trial
from offline.output import Output
from replay.feeds.archive import BATCH_CANDIDATES, SessionBuilder
from replay.feeds.archive_posts import MOST_DAYS, PostArchive, Stretch
from replay.feeds.tables import in_time_order
from replay.feeds.tutor import Tutor
from replay.rankers.plugin import Plugin

# So many feeds of a full batch can be held as impressions. With more, batches are smaller.
_FEEDS_HELD = 4


def run(
    trial: Trial,
    archive: PostArchive,
    builder: SessionBuilder,
    zone: tzinfo,
    output: Output,
    keep_feeds: bool = False,
    on_done: Callable[[int], None] = lambda posts: None,
) -> Iterator[pa.RecordBatch]:
    """Fills `trial` and the table `days`. With `keep_feeds`, yields them as impressions."""
    sums: dict[Cell, Sums] = {}
    posts = 0
    for stretch, outcome in _outcomes(trial, archive, builder, zone, keep_feeds):
        if outcome is None:
            if sums:
                output.store("days", _days(trial, stretch, sums))
            sums, posts = {}, posts + len(stretch.origin)
            on_done(posts)
            continue
        for cell, own in outcome.sums.items():
            sums[cell] = (
                Sums.merged([sums[cell], own], own.values.shape[1]) if cell in sums else own
            )
        if keep_feeds:
            yield in_time_order(outcome.impressions)


def _outcomes(
    trial: Trial, archive: PostArchive, builder: SessionBuilder, zone: tzinfo, keep_feeds: bool
) -> Iterator[tuple[Stretch, Outcome | None]]:
    """In order, with None at the end of each stretch."""
    learners = {name: own for name, own in trial.rankers.items() if own.needs_reposts}
    tutor = Tutor(learners, builder.viewer_index >= 0)
    # A user's `pick` may use what was learned, so it must be done before the next lesson.
    in_step = any(isinstance(own, Plugin) and own.uses_trait for own in learners.values())
    feeds = len(trial.feed_cells()) if keep_feeds else 0
    size = BATCH_CANDIDATES * _FEEDS_HELD // max(feeds, _FEEDS_HELD)
    waiting: deque[tuple[Stretch, Future[Outcome] | None]] = deque()

    def finished(leaving: int) -> Iterator[tuple[Stretch, Outcome | None]]:
        while len(waiting) > leaving:
            stretch, future = waiting.popleft()
            yield stretch, future.result() if future else None

    with ThreadPoolExecutor(THREADS) as pool:
        for stretch in archive.stretches(zone, 1 if in_step else MOST_DAYS):
            tutor.begin(stretch)
            for sessions in builder.batches(stretch, size):
                day, learned = stretch.end_ms.searchsorted(sessions.time_ms), tutor.scores(sessions)
                waiting.append(
                    (stretch, pool.submit(trial.run, sessions, day, learned, keep_feeds))
                )
                yield from finished(2 * THREADS)
            waiting.append((stretch, None))
            yield from finished(0 if in_step else 2 * THREADS)
        yield from finished(0)


def _days(trial: Trial, stretch: Stretch, sums: dict[Cell, Sums]) -> pa.Table:
    """The engine's row for each day, ranker, length and trait."""
    study, tables = trial.traits.study, []
    for cell, own in sums.items():
        only = slice(None) if cell.trait is None else slice(cell.trait, cell.trait + 1)
        table = window_table([(0, own)], study.traits[only], study.prevalence[only])
        day = pa.array(stretch.days).take(table["feed"].cast(pa.int32()))
        table = table.drop_columns(["window_end", "feed"]).add_column(0, "day", day)
        table = table.add_column(1, "length", pa.repeat(length_text(cell.depth), len(day)))
        for ranker in trial.compared if cell == WHOLE else [cell.ranker]:
            tables.append(table.add_column(1, "ranker", pa.repeat(ranker, len(day))))
    return pa.concat_tables(tables).combine_chunks()
