"""Measures the figures in docs/performance.md. Run it alone on the machine."""

import argparse
import csv
import statistics
import tempfile
import time
import uuid
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import duckdb
from kafka import KafkaAdminClient

from benchmarks.commands import Command, Cost, Worker
from benchmarks.workload import DAY_MS, START_MS, TRAIT, Workload
from deploy.local_kafka import LocalKafka

USUAL = Workload()


class Bench:
    def __init__(self, folder: Path, kafka: LocalKafka, runs: int) -> None:
        self._folder, self._kafka, self._runs = folder, kafka, range(runs)
        accounts = USUAL.write_accounts(folder / "accounts.parquet")
        self._measure = ["--trait", TRAIT, "--accounts", accounts]

    @cached_property
    def _usual(self) -> Path:
        return USUAL.write(self._folder / "usual.parquet")

    def monitor(self) -> Iterator[str]:
        def converted(name: str, order: str = "") -> Path:
            duckdb.sql(f"COPY (FROM '{self._usual}' {order}) TO '{self._folder / name}'")
            return self._folder / name

        rows = USUAL.impressions
        yield _rate("Parquet", rows, self._monitor(self._usual))
        yield _rate("Parquet, 5 min step", rows, self._monitor(self._usual, "--step", "5m"))
        unpaged = replace(USUAL, page=1).write(self._folder / "unpaged.parquet")
        yield _rate("Parquet, another viewer on each row", rows, self._monitor(unpaged))
        shuffled = converted("shuffled.parquet", "ORDER BY hash(post)")
        yield _rate("Parquet, rows shuffled", rows, self._monitor(shuffled))
        yield _rate("CSV", rows, self._monitor(converted("usual.csv")))
        yield _rate("JSON Lines", rows, self._monitor(converted("usual.jsonl")))

    def memory(self) -> Iterator[str]:
        """The peak of the whole process, less that of a run on a hundredth of the traffic."""
        few = replace(USUAL, impressions=USUAL.impressions // 2, viewers=1000, days=150)
        base = self._monitor(few.write(self._folder / "few.parquet"))
        yield f"with next to nothing in the window: {base.peak_bytes / 1e6:.0f} MB"
        large = replace(USUAL, impressions=10 * USUAL.impressions, viewers=10 * USUAL.viewers)
        for load, path in (
            (USUAL, self._usual),
            (large, large.write(self._folder / "large.parquet")),
        ):
            cost, held = self._monitor(path), load.impressions / load.days
            each = (cost.peak_bytes - base.peak_bytes) / held
            name = f"{held / 1e6:.0f} M in the window, at {each:.0f} bytes each"
            yield _rate(name, load.impressions, cost)

    def worker(self) -> Iterator[str]:
        """From the assignment of partitions to the last window on /metrics."""
        # kafka-python takes minutes to send 12 million single records.
        sixth = replace(USUAL, impressions=USUAL.impressions // 6)
        for wire, load in {"pages": USUAL, "arrow": USUAL, "json": sixth}.items():
            path = load.write(self._folder / "sent.parquet")
            Command("monitor", path, *self._measure, "--out", self._folder).finished()
            with (self._folder / "windows.csv").open() as file:
                blocal = [float(row["blocal"]) for row in csv.DictReader(file)][-2:]
            sent, costs, scrapes = [], [], []
            for _ in self._runs:
                pipeline = self._new_pipeline()
                sent.append(Command("replay", path, "--wire", wire, *pipeline).finished())
                with Worker(*pipeline, *self._measure) as worker:
                    start = worker.assigned()
                    costs.append(Cost(worker.published(USUAL.end_ms) - start, worker.peak_bytes()))
                    scrapes.append(worker.slowest_scrape_s)
                    if worker.metric("feedskew_blocal{") != blocal:
                        raise RuntimeError("the worker and monitor disagree")
            yield _rate(f"replay, {wire}", load.impressions, Cost.median(sent))
            rate = _rate(f"worker, {wire}", load.impressions, Cost.median(costs))
            yield f"{rate}, slowest scrape {max(scrapes):.2f} s"

    def recovery(self) -> Iterator[str]:
        """A worker with 10 million impressions in its window is killed, and another takes over."""
        load = replace(USUAL, impressions=10_500_000, days=1)
        path, noticed, back = load.write(self._folder / "day.parquet"), [], []
        for _ in self._runs:
            pipeline = self._new_pipeline()
            Command("replay", path, "--wire", "pages", *pipeline).finished()
            with Worker(*pipeline, *self._measure) as first:
                first.published(load.end_ms)
                with Worker(*pipeline, *self._measure) as second:
                    second.assigned()
                    first.process.kill()
                    killed = time.perf_counter()
                    noticed.append(
                        second.when("feedskew_lag", lambda all_: len(all_) == 4) - killed
                    )
            with Worker(*pipeline, *self._measure) as third:
                start = third.assigned()
                third.when("feedskew_state_impressions", lambda held: sum(held) > 10_000_000)
                back.append(third.when("feedskew_lag", lambda lags: not any(lags)) - start)
        yield f"a dead worker is noticed in {max(noticed):.1f} s at most"
        yield f"10 million impressions are back in {statistics.median(back):.1f} s"

    def soak(self) -> Iterator[str]:
        """Thirty days through one worker, while a third of viewers and authors change daily."""
        load = replace(USUAL, impressions=30 * 2_000_000, days=30, churn=1 / 3)
        path, pipeline = load.write(self._folder / "month.parquet"), self._new_pipeline()
        Command("replay", path, "--wire", "pages", *pipeline).finished()
        with Worker(*pipeline, *self._measure) as worker:
            for day in (3, 10, 20, 30):
                end_s = (START_MS + day * DAY_MS) / 1000
                worker.when("feedskew_window_end", lambda ends: ends >= [end_s])  # noqa: B023
                state, peak = sum(worker.metric("feedskew_state_bytes")), worker.peak_bytes()
                yield f"day {day}: state {state / 1e6:.0f} MB, peak {peak / 1e6:.0f} MB"

    def _monitor(self, path: Path, *options: str) -> Cost:
        arguments = ["monitor", path, *self._measure, *options, "--out", self._folder]
        return Cost.median(Command(*arguments).finished() for _ in self._runs)

    def _new_pipeline(self) -> list[str]:
        admin = KafkaAdminClient(bootstrap_servers=self._kafka.address)
        if used := [topic for topic in admin.list_topics() if topic.endswith(".impressions")]:
            admin.delete_topics(used)
        admin.close()
        return ["--kafka", self._kafka.address, "--pipeline", uuid.uuid4().hex]


def _rate(name: str, impressions: int, cost: Cost) -> str:
    return (
        f"{name}: {impressions / cost.seconds / 1e6:.2f} M/s, {cost.seconds:.1f} s, "
        f"peak {cost.peak_bytes / 1e6:.0f} MB"
    )


def main() -> None:
    parts = ["monitor", "memory", "worker", "recovery", "soak"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--runs", type=int, default=3, help="the median is reported")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, LocalKafka(Path(name) / "kafka") as kafka:
        Command("demo", "--no-serve", "--out", name).finished()  # compiles the kernels
        bench = Bench(Path(name), kafka, options.runs)
        for part in options.only or parts:
            print(part)
            for line in getattr(bench, part)():
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
