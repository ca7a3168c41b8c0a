"""A million viewers and 100 million impressions: how the rate falls and the memory grows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from benchmarks import tables
from benchmarks.bench import Bench
from benchmarks.catch_up import catch_up
from benchmarks.parts.files import monitor
from benchmarks.tables import Result
from benchmarks.workload import Workload


def large(bench: Bench) -> Iterator[str]:
    usual = bench.usual
    loads = usual, replace(usual.share(10), impressions=round(100_000_000 * bench.scale))

    def from_file(load: Workload) -> Result:
        return monitor(bench, load, bench.file(load))

    systems: dict[str, Callable[[Workload], Result]] = {
        "`monitor`": from_file,
        "`worker`, JSON pages": partial(catch_up, bench, wire="pages"),
    }
    for title, run in systems.items():
        results = bench.alternate({f"{its.viewers:,} viewers": partial(run, its) for its in loads})
        yield from tables.rates(title, results)
        few, many = results.values()
        more_held = (many.impressions - few.impressions) / usual.days
        each = (many.cost.peak_bytes - few.cost.peak_bytes) / more_held
        yield f"Each further impression in the window takes {each:.0f} bytes."
        what = f"{title}, {loads[1].viewers:,} viewers: rate against {usual.viewers:,}"
        bench.verdicts.append(tables.at_least(what, many.rate / few.rate, 0.5))
