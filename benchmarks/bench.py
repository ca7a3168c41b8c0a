"""What the parts share: the options, generated files, the broker, and alternating runs."""

import csv
import json
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import duckdb

from benchmarks import answers
from benchmarks.commands import Command, Cost, Process
from benchmarks.tables import Result
from benchmarks.workload import TRAIT, Workload
from deploy.local_kafka import LocalKafka

OURS = "feedskew"

Run = Callable[[], Result]


@dataclass
class Bench:
    folder: Path
    runs: int
    scale: float
    systems: Collection[str]
    stack: ExitStack
    verdicts: list[str] = field(default_factory=list)
    """Each figure that has a target, beside it."""

    @cached_property
    def usual(self) -> Workload:
        load = Workload()
        return replace(load.share(self.scale), authors=round(load.authors * self.scale))

    @cached_property
    def tiny(self) -> Workload:
        """A run on this costs only the start-up, the accounts table included."""
        return replace(self.usual, impressions=1000, viewers=10, days=1)

    @cached_property
    def kafka(self) -> str:
        # Without a wait, the first of two consumers would start alone, and then hand over.
        properties = {"group.initial.rebalance.delay.ms": "1000"}
        broker = LocalKafka(self.folder / "kafka", properties=properties)
        return self.stack.enter_context(broker).address

    @cached_property
    def accounts(self) -> Path:
        # With a rare trait nobody would be under the illusion, and any count would pass for right.
        write = partial(self.usual.write_accounts, prevalence=0.4)
        return self.kept(f"accounts-{self.usual.authors}.parquet", write)

    @cached_property
    def prevalence(self) -> float:
        return float(duckdb.read_parquet(str(self.accounts)).mean("verified::INT").fetchall()[0][0])

    @property
    def measure(self) -> list[object]:
        return ["--trait", TRAIT, "--accounts", self.accounts]

    def kept(self, name: str, write: Callable[[Path], object]) -> Path:
        """A file that is written once, and whole."""
        if not (path := self.folder / name).exists():
            write(draft := self.folder / f"draft-{name}")
            draft.rename(path)
        return path

    def file(self, load: Workload) -> Path:
        return self.kept(f"{load.name}.parquet", load.write)

    def derived(self, source: Path, ending: str, query: str = "FROM source") -> Path:
        def write(path: Path) -> None:
            with duckdb.connect() as database:
                database.execute("SET enable_progress_bar = false")
                database.read_parquet(str(source)).create_view("source")
                database.execute(f"COPY ({query}) TO ?", [str(path)])

        return self.kept(source.stem + ending, write)

    def monitor(self, path: Path, *options: object) -> Cost:
        return Command("monitor", path, *options, "--out", self.folder / "out").finished()

    def expected(self, load: Workload, step: str = "1h") -> answers.Answers:
        def write(path: Path) -> None:
            self.monitor(self.file(load), *self.measure, "--step", step)
            (self.folder / "out" / "windows.csv").rename(path)

        return read_windows(self.kept(f"{load.name}-windows-{step}.csv", write))

    def python(self, module: str, *arguments: object) -> tuple[Cost, list[str]]:
        """Runs a module of the benchmarks to its end. Returns its lines too."""
        with (self.folder / "output.txt").open("w+") as output:
            command = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
            cost = Process(command, output).finished()
            output.seek(0)
            return cost, output.read().splitlines()

    def self_timed(self, module: str, *arguments: object) -> Cost:
        whole, (line,) = self.python(module, *arguments)
        seconds, cpu_seconds = map(float, line.split())
        return Cost(seconds, whole.peak_bytes, cpu_seconds, whole.seconds - seconds)

    def embedded(self, path: Path, **options: object) -> Cost:
        return self.self_timed("embedded", path, json.dumps(options, default=str))

    def alternate(self, runs: Mapping[str, Run]) -> dict[str, Result]:
        """Each in turn, so that a machine's changes of pace fall on all alike. Gives medians."""
        results: dict[str, list[Result]] = {name: [] for name in runs}
        for _ in range(self.runs):
            for name, run in runs.items():
                results[name].append(result := run())
                print(f"{name}: {result.cost.seconds:.2f} s", file=sys.stderr)
        return {
            name: Result(its[0].impressions, Cost.median(result.cost for result in its))
            for name, its in results.items()
        }


def read_windows(path: Path) -> answers.Answers:
    with path.open() as file:
        return answers.from_rows(csv.DictReader(file))
