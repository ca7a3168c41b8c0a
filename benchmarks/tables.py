"""Results as lines of Markdown."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from benchmarks.commands import Cost


@dataclass(frozen=True)
class Result:
    impressions: int
    cost: Cost

    @property
    def rate(self) -> float:
        return _divided(self.impressions, self.cost.seconds)

    @property
    def whole_s(self) -> float:
        return self.cost.seconds + self.cost.startup_s


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def header(*names: str) -> Iterator[str]:
    yield ""
    yield row(*names)
    yield "|---" * len(names) + "|"


def rates(title: str, results: Mapping[str, Result]) -> Iterator[str]:
    columns = "Million impressions", "Million/s", "Million per CPU second", "Seconds"
    yield from header(title, *columns, "Start-up, s", "Peak memory, MB")
    for name, result in results.items():
        millions, cost = result.impressions / 1e6, result.cost
        yield row(
            name,
            f"{millions:.3g}",
            f"{result.rate / 1e6:.3g}",
            f"{_divided(millions, cost.cpu_seconds):.3g}",
            f"{cost.seconds:.1f}",
            f"{cost.startup_s:.1f}",
            f"{cost.peak_bytes / 1e6:,.0f}",
        )
    yield ""


def at_least(what: str, found: float, target: float) -> str:
    return _verdict(what, found, f"at least {target:g}", found >= target)


def at_most(what: str, found: float, target: float) -> str:
    return _verdict(what, found, f"at most {target:g}", found <= target)


def _verdict(what: str, found: float, target: str, is_met: bool) -> str:
    return row(what, f"{found:.2f}", target, "met" if is_met else "missed")


def _divided(amount: float, seconds: float) -> float:
    """At a small scale, the work can be lost in the noise of the start-up."""
    return amount / seconds if seconds > 0 else math.nan
