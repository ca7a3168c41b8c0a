"""From the record that closes a window to /metrics, in a live pipeline under load."""

import itertools
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
from kafka import KafkaConsumer, TopicPartition

from benchmarks import tables, topics
from benchmarks.bench import Bench
from benchmarks.catch_up import catch_up
from benchmarks.commands import Worker
from benchmarks.workload import START_MS
from monitors.arrays import Floats
from streams.cluster import Cluster
from streams.topics import IMPRESSIONS

_WINDOWS, _WARM_UP_S, _GRACE_S = 100, 8, 1
_SCRAPE_EVERY_S = 0.03
_PAGES_AT_ONCE = 500
_OLD_TIME = b'"time":%d' % START_MS


def delay(bench: Bench) -> Iterator[str]:
    """Here the sender and the broker share the worker's cores, so a quarter is measured too."""
    full, bursts = catch_up(bench, bench.usual, "pages").rate, _bursts(bench)
    columns = "Million/s asked", "Million/s sent", "Median, s", "p99, s", "Longest, s"
    yield from tables.header("Delay, JSON pages", *columns, "Worker's cores", "Idle cores")
    for share in (0.5, 0.25):
        sent_rate, delays, cores = _measured(bench, bursts, full * share)
        median, p99, most = np.percentile(delays, [50, 99, 100])
        figures = full * share / 1e6, sent_rate / 1e6, median, p99, most, *cores
        yield tables.row(f"{len(delays)} windows", *(f"{figure:.2f}" for figure in figures))
        what = f"delay to `/metrics` at {sent_rate / full:.0%} of full load: p99, s"
        bench.verdicts.append(tables.at_most(what, p99, 1))


def _measured(
    bench: Bench, bursts: list[list[bytes]], rate: float
) -> tuple[float, list[float], Floats]:
    """The rate that was sent, the delays, and how many cores the worker took and all left idle.

    Steps are a second long, and the window holds about as many impressions as usual.
    """
    load, count = bench.usual, max(round(_WINDOWS * bench.scale), 10)
    window_s = max(round(load.impressions / load.days / rate), 1)
    timing = ["--window", f"{window_s}s", "--step", "1s", "--grace", f"{_GRACE_S}s"]
    stop = threading.Event()
    with (
        topics.temporary(bench) as cluster,
        Worker(*topics.options(cluster), *bench.measure, *timing) as worker,
        ThreadPoolExecutor(1) as pool,
    ):
        worker.assigned()
        sending = pool.submit(_send, cluster, bursts, rate / load.page, stop)
        try:
            first = int(time.time()) + window_s + _WARM_UP_S
            time.sleep(first - time.time())
            before = _clocks(worker)
            shown = _shown(worker, range(first, first + count))
            spent = _clocks(worker) - before
        finally:
            stop.set()
        delays = [at - _closed(cluster, end_s) for end_s, at in shown.items()]
        return sending.result() * load.page, delays, spent[1:] / spent[0]


def _clocks(worker: Worker) -> Floats:
    """Seconds so far: of the wall, of the worker's CPU, and of idle cores."""
    idle_ticks = sum(map(int, Path("/proc/stat").read_text().split()[4:6]))
    return np.array([time.time(), worker.cpu_seconds(), idle_ticks / os.sysconf("SC_CLK_TCK")])


def _bursts(bench: Bench) -> list[list[bytes]]:
    """The usual pages, all under one time that is easy to replace."""
    query = f"SELECT * REPLACE ({START_MS} AS time) FROM source"
    path = bench.derived(bench.file(bench.usual), "-timeless.parquet", query)
    pages = [page for batch, _ in topics.records(path, "pages") for page in batch]
    if _OLD_TIME not in pages[0].value:
        raise RuntimeError("Pages no longer spell their time as this benchmark expects.")
    starts = range(0, len(pages) - _PAGES_AT_ONCE + 1, _PAGES_AT_ONCE)
    return [topics.kcat_lines(pages[start : start + _PAGES_AT_ONCE]) for start in starts]


def _send(cluster: Cluster, bursts: list[list[bytes]], rate: float, stop: threading.Event) -> float:
    """Both rates are in pages a second. Returns the one that was reached."""
    with topics.kcat(cluster) as send:
        started, sent, endless = time.perf_counter(), 0, itertools.cycle(bursts)
        while not stop.wait(started + sent / rate - time.perf_counter()):
            now = b'"time":%d' % (time.time() * 1000)
            send(lines.replace(_OLD_TIME, now) for lines in next(endless))
            sent += _PAGES_AT_ONCE
        return sent / (time.perf_counter() - started)


def _shown(worker: Worker, ends_s: range) -> dict[int, float]:
    """When each window, or a later one, was first seen on /metrics."""
    shown = {}
    for end_s in ends_s:
        time.sleep(max(end_s + _GRACE_S - time.time(), 0))
        worker.when("feedskew_window_end", lambda ends: ends >= [end_s], _SCRAPE_EVERY_S)  # noqa: B023
        shown[end_s] = time.time()
    return shown


def _closed(cluster: Cluster, end_s: int) -> float:
    """When the last of the partitions got its first record past the window's end and grace."""
    logs = [TopicPartition(cluster.topic(IMPRESSIONS), n) for n in range(topics.PARTITIONS)]
    with closing(KafkaConsumer(bootstrap_servers=cluster.kafka)) as consumer:
        found = consumer.offsets_for_times(dict.fromkeys(logs, (end_s + _GRACE_S) * 1000))
    return float(max(record.timestamp for record in found.values()) / 1000)
