"""A worker's recovery from a crash, and its memory over a month."""

import statistics
import time
from collections.abc import Iterator
from dataclasses import replace

from benchmarks import tables, topics
from benchmarks.bench import Bench
from benchmarks.commands import Worker
from benchmarks.workload import DAY_MS, START_MS


def recovery(bench: Bench) -> Iterator[str]:
    """A worker with 10 million impressions in its window is killed, and another takes over."""
    held = round(10_000_000 * bench.scale)
    load, noticed, back = replace(bench.usual, impressions=round(1.05 * held), days=1), [], []
    for _ in range(bench.runs):
        arguments = [*topics.options(topics.filled(bench, load, "pages")), *bench.measure]
        with Worker(*arguments) as first:
            first.published(load.end_ms)
            with Worker(*arguments) as second:
                second.assigned()
                first.process.kill()
                killed = time.perf_counter()
                taken = second.when("feedskew_lag", lambda lags: len(lags) == topics.PARTITIONS)
                noticed.append(taken - killed)
        with Worker(*arguments) as third:
            start = third.assigned()
            third.when("feedskew_state_impressions", lambda counts: sum(counts) > held)
            back.append(third.when("feedskew_lag", lambda lags: not any(lags)) - start)
    yield from tables.header("Recovery", "Seconds")
    what = "from `kill -9` of a worker until another holds its partitions, at most"
    yield tables.row(what, f"{max(noticed):.1f}")
    what = f"from assignment until {held:,} impressions, sent as pages, are back"
    yield tables.row(what, f"{statistics.median(back):.1f}")


def soak(bench: Bench) -> Iterator[str]:
    """Thirty days through one worker, while a third of viewers and authors change daily."""
    load = replace(bench.usual, impressions=round(60_000_000 * bench.scale), days=30, churn=1 / 3)
    with Worker(*topics.options(topics.filled(bench, load, "pages")), *bench.measure) as worker:
        yield from tables.header("Day of the soak", "`state_bytes`, MB", "Peak memory, MB")
        for day in (3, 10, 20, 30):
            end_s = (START_MS + day * DAY_MS) / 1000
            worker.when("feedskew_window_end", lambda ends: ends >= [end_s])  # noqa: B023
            state, peak = sum(worker.metric("feedskew_state_bytes")), worker.peak_bytes()
            yield tables.row(day, f"{state / 1e6:,.0f}", f"{peak / 1e6:,.0f}")
