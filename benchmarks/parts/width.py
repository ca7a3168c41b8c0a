"""Inputs unlike the usual one, through the commands and the Python API, start-up and all."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks import tables
from benchmarks.bench import Bench
from benchmarks.commands import Command, Cost
from benchmarks.parts.sending import whole_replay
from benchmarks.workload import DAY_MS, START_MS, TRAIT

_ROWS, _FEEDS, _TRAITS, _FOLLOWS = 1_000_000, 2_000, 20, 50_000_000
_MANY_FEEDS = f"{_FEEDS:,} feeds"
_AS_FOLLOWS = "SELECT viewer follower, author followed FROM source"


def width(bench: Bench) -> Iterator[str]:
    """One run each."""
    title = f"{round(_ROWS * bench.scale):,} impressions: seconds (peak MB)"
    yield from tables.header(title, "`monitor`", "`feedskew.measure`", "`replay`", "`audit`")
    replayed = set()
    for name, path, own in _cases(bench):
        options = {"trait": [TRAIT], "accounts": bench.accounts} | own
        # `replay` takes no measure options, so it is timed once for each file.
        sent = "" if path in replayed else _cell(whole_replay(bench, path))
        replayed.add(path)
        monitored, measured = bench.monitor(path, *_flags(options)), bench.embedded(path, **options)
        # An audit takes at most 300 feeds.
        audited = "" if name == _MANY_FEEDS else _timed(bench, "audit", path, *_flags(options))
        yield tables.row(name, _cell(monitored), _cell(measured), sent, audited)


def start(bench: Bench) -> Iterator[str]:
    labelled = "SELECT *, hash(author) % 10 = 0 AS verified FROM source"
    path, table = (
        bench.derived(bench.file(bench.tiny), f"-labelled.{kind}", labelled)
        for kind in ("csv", "parquet")
    )
    options = {"trait": [TRAIT], "prevalence": 0.1}
    helped = Cost.median(Command("--help").finished() for _ in range(bench.runs))
    monitored = Cost.median(bench.monitor(path, *_flags(options)) for _ in range(bench.runs))
    replayed = Cost.median(whole_replay(bench, path) for _ in range(bench.runs))
    measured = Cost.median(bench.embedded(table, **options) for _ in range(bench.runs))
    yield from tables.header("Start-up", "Seconds (peak MB)")
    yield tables.row("`feedskew --help`", _cell(helped))
    yield tables.row("`monitor`, 1,000 rows", _cell(monitored))
    yield tables.row("`feedskew.measure`, 1,000 rows", _cell(measured))
    yield tables.row("`replay`, 1,000 rows", _cell(replayed))
    for title, arguments in _small_offline_runs(bench, path, options).items():
        _timed(bench, *arguments)  # compiles the kernels
        yield tables.row(title, _timed(bench, *arguments))
    bench.verdicts += [
        tables.at_most("`feedskew --help`, s", helped.seconds, 0.3),
        tables.at_most("`monitor` on 1,000 rows, s", monitored.seconds, 2),
    ]


def _small_offline_runs(
    bench: Bench, log: Path, options: dict[str, Any]
) -> dict[str, list[object]]:
    tiny = bench.file(bench.tiny)
    follows = bench.derived(tiny, "-follows.csv", _AS_FOLLOWS)
    archive: list[object] = ["--posts", log, "--follows", follows, "--every-day"]
    return {
        "`audit`, 1,000 rows": ["audit", log, *_flags(options)],
        "`experiment`, 1,000 posts": ["experiment", *archive, "--prevalence=0.1", "--rho=0"],
        "`simulate`, 1,000 accounts": ["simulate", "--population=1000"],
    }


def _timed(bench: Bench, *arguments: object) -> str:
    return _cell(Command(*arguments, "--out", bench.folder / "out").finished())


def _cases(bench: Bench) -> Iterator[tuple[str, Path, dict[str, Any]]]:
    load = replace(bench.usual, impressions=round(_ROWS * bench.scale))
    plain = bench.file(load)

    def changed(name: str, columns: str) -> Path:
        return bench.derived(plain, f"-{name}.parquet", f"SELECT * REPLACE ({columns}) FROM source")

    yield "as usual", plain, {}
    feeds = changed("feeds", f"'feed ' || hash(viewer) % {_FEEDS} AS feed")
    yield _MANY_FEEDS, feeds, {}

    flags = ", ".join(f"hash(account || '/{n}') % 10 = 0 AS t{n}" for n in range(_TRAITS))
    accounts = bench.derived(
        bench.accounts, "-traits.parquet", f"SELECT account, {flags} FROM source"
    )
    traits = [f"t{n}=true" for n in range(_TRAITS)]
    yield f"{_TRAITS} traits", plain, {"accounts": accounts, "trait": traits}

    one_day = f"{START_MS} + (time - {START_MS}) // {load.days} AS time"
    yield "one viewer, in one day", changed("one", f"'ann' AS viewer, 'x' AS feed, {one_day}"), {}

    # A day of traffic, then 29 of none.
    busy_ms, first_ms = f"(time - {START_MS}) * 122 // {load.days}", START_MS - 3650 * DAY_MS
    gaps = f"{first_ms} + {busy_ms} + {busy_ms} // {DAY_MS} * {29 * DAY_MS}"
    yield "ten years with gaps", changed("gaps", f"{gaps} AS time"), {}

    count = round(_FOLLOWS * bench.scale)
    pairs = bench.file(replace(load, impressions=count))
    follows = bench.derived(pairs, "-follows.parquet", _AS_FOLLOWS)
    yield f"{count:,} follows", plain, {"follows": follows}


def _flags(options: dict[str, Any]) -> Iterator[str]:
    for name, values in options.items():
        yield from (f"--{name}={v}" for v in (values if isinstance(values, list) else [values]))


def _cell(cost: Cost) -> str:
    return f"{cost.seconds + cost.startup_s:.2f} ({cost.peak_bytes / 1e6:,.0f})"
