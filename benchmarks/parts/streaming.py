"""`worker` on filled topics: beside its peers, the Python API, `replay`, and a second worker."""

from collections.abc import Iterator
from functools import partial

from benchmarks import tables
from benchmarks.bench import OURS, Bench, Run
from benchmarks.catch_up import catch_up
from benchmarks.parts.sending import replay
from benchmarks.peers import running
from benchmarks.tables import Result
from benchmarks.workload import TRAIT

_WORKER = "`worker`"


def pages(bench: Bench) -> Iterator[str]:
    return _beside_peers(bench, "pages", "JSON pages", memory_share=0.5)


def singles(bench: Bench) -> Iterator[str]:
    return _beside_peers(bench, "json", "one JSON impression a record", memory_share=0.25)


def arrow(bench: Bench) -> Iterator[str]:
    load = bench.usual

    def embedded() -> Result:
        tiny, whole = (
            bench.embedded(bench.file(its), trait=TRAIT, accounts=bench.accounts)
            for its in (bench.tiny, load)
        )
        return Result(load.impressions, whole.after(tiny))

    results = bench.alternate(
        {
            _WORKER: partial(catch_up, bench, load, "arrow"),
            "`feedskew.measure`, on a table in memory": embedded,
            "`replay`": partial(replay, bench, load, "arrow"),
        }
    )
    yield from tables.rates("Arrow", results)
    worker, measure, sent = (result.rate for result in results.values())
    bench.verdicts += [
        tables.at_least("`worker`, Arrow: rate against the embedded", worker / measure, 0.8),
        tables.at_least("`replay`, Arrow: rate against `worker`", sent / worker, 1),
    ]


def workers(bench: Bench) -> Iterator[str]:
    run = partial(catch_up, bench, bench.usual, "pages")
    results = bench.alternate({"one worker": partial(run, 1), "two workers": partial(run, 2)})
    yield from tables.rates("JSON pages, on the same cores", results)
    one, two = results.values()
    bench.verdicts.append(
        tables.row("two workers: rate against one", f"{two.rate / one.rate:.2f}", "none", "")
    )


def _beside_peers(bench: Bench, wire: str, title: str, memory_share: float) -> Iterator[str]:
    runs: dict[str, Run] = {}
    if OURS in bench.systems:
        runs[_WORKER] = partial(catch_up, bench, bench.usual, wire)
    for system, name in running.NAMES.items():
        if system in bench.systems:
            runs[name] = partial(running.catch_up, bench, system, wire)
    results = bench.alternate(runs)
    yield from tables.rates(title, results)
    if (ours := results.pop(_WORKER, None)) and results:
        name, fastest = max(results.items(), key=lambda item: item[1].rate)
        memory = ours.cost.peak_bytes / fastest.cost.peak_bytes
        bench.verdicts += [
            tables.at_least(f"`worker`, {title}: rate against {name}", ours.rate / fastest.rate, 2),
            tables.at_most(f"`worker`, {title}: memory against {name}", memory, memory_share),
        ]
