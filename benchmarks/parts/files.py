"""`monitor` on files: beside DuckDB, and beside itself on other shapes of the same input."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks import answers, tables
from benchmarks.bench import OURS, Bench, Run, read_windows
from benchmarks.tables import Result
from benchmarks.workload import Workload

DUCKDB = "duckdb"


def sql(bench: Bench) -> Iterator[str]:
    for kind, (hours, target) in product(["Parquet", "CSV"], [(1, 5), (24, 1)]):
        ending, runs = f".{kind.lower()}", dict[str, Run]()
        if OURS in bench.systems:
            runs["`monitor`"] = partial(_checked_monitor, bench, ending, hours)
        if DUCKDB in bench.systems:
            runs["DuckDB"] = partial(_checked_duckdb, bench, ending, hours)
        title, results = f"{kind}, 24 h / {hours} h", bench.alternate(runs)
        yield from tables.rates(title, results)
        if len(results) == 2:
            ours, theirs = results.values()
            what = f"`monitor`, {title}: rate against DuckDB"
            bench.verdicts += [
                tables.at_least(what, ours.rate / theirs.rate, target),
                tables.at_least(f"{what}, with start-up", theirs.whole_s / ours.whole_s, target),
            ]


def shapes(bench: Bench) -> Iterator[str]:
    load, usual = bench.usual, bench.file(bench.usual)
    unpaged = bench.file(replace(load, page=1))
    shuffled = bench.derived(usual, "-shuffled.parquet", "FROM source ORDER BY hash(post)")
    run = partial(monitor, bench, load)
    results = bench.alternate(
        {
            "Parquet": partial(run, usual),
            "Parquet, `--step 5m`": partial(run, usual, "--step", "5m"),
            "Parquet, another viewer on each row": partial(run, unpaged),
            "Parquet, rows shuffled": partial(run, shuffled),
            "JSON Lines": partial(run, bench.derived(usual, ".jsonl")),
        }
    )
    yield from tables.rates("`monitor`", results)
    hourly, fine, *_ = results.values()
    what = "`monitor`, 24 h / 5 min: rate against 24 h / 1 h"
    bench.verdicts.append(tables.at_least(what, fine.rate / hourly.rate, 0.5))


def monitor(bench: Bench, load: Workload, path: Path, *options: str) -> Result:
    tiny = bench.derived(bench.file(bench.tiny), path.suffix)
    startup, whole = (bench.monitor(its, *bench.measure, *options) for its in (tiny, path))
    return Result(load.impressions, whole.after(startup))


def _checked_monitor(bench: Bench, ending: str, hours: int) -> Result:
    load, step = bench.usual, f"{hours}h"
    expected = bench.expected(load, step)
    result = monitor(bench, load, bench.derived(bench.file(load), ending), "--step", step)
    answers.require_same("this run", read_windows(bench.folder / "out" / "windows.csv"), expected)
    return result


def _checked_duckdb(bench: Bench, ending: str, hours: int) -> Result:
    (startup, _), (whole, lines) = (
        bench.python("peers.sql", bench.derived(bench.file(load), ending), bench.accounts, hours)
        for load in (bench.tiny, bench.usual)
    )
    expected = bench.expected(bench.usual, f"{hours}h")
    answers.require_same("DuckDB", answers.from_sums(lines, bench.prevalence), expected)
    return Result(bench.usual.impressions, whole.after(startup))
