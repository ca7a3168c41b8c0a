"""One full-size simulation with each ranker, against its budget: python -m benchmarks.simulation"""

import argparse
import tempfile

from benchmarks.commands import Command, Cost
from replay.feeds.graph import ACCOUNTS
from replay.rankers.registry import LEARNED, RANKERS

BUDGET_S, LEARNED_BUDGET_S = 10, 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rankers", nargs="+", default=[*RANKERS])
    parser.add_argument("--length", type=int, default=100, help="the longest is the slowest")
    parser.add_argument("--scale", type=float, default=1, help="times the accounts and follows")
    parser.add_argument("--runs", type=int, default=3, help="the median is reported")
    options = parser.parse_args()
    size = "--population", round(ACCOUNTS * options.scale), "--lengths", options.length
    with tempfile.TemporaryDirectory() as out:
        for ranker in options.rankers:
            command = "simulate", "--rankers", ranker, "--out", out
            Command(*command, "--population", 5_000).finished()  # compiles the kernels
            cost = Cost.median(Command(*command, *size).finished() for _ in range(options.runs))
            budget = max(options.scale, 1) * (LEARNED_BUDGET_S if ranker in LEARNED else BUDGET_S)
            verdict = "within" if cost.seconds <= budget else "OVER"
            print(
                f"{ranker}: {cost.seconds:.1f} s, {verdict} the budget of {budget:g} s; "
                f"peak {cost.peak_bytes / 1e6:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
