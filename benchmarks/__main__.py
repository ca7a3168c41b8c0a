"""Measures the figures in docs/performance.md, and prints Markdown. Run it alone on the machine.

It needs Linux, Java 17, Maven and kcat. BENCH_LOGS=1 shows the logs of what it runs.
"""

import argparse
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks import tables
from benchmarks.bench import OURS, Bench
from benchmarks.parts import delay, endurance, files, large, sending, stages, streaming, width
from benchmarks.peers import running

PARTS = {
    "pages": streaming.pages,
    "singles": streaming.singles,
    "arrow": streaming.arrow,
    "sql": files.sql,
    "stages": stages.stages,
    "monitor": files.shapes,
    "replay": sending.json_replay,
    "workers": streaming.workers,
    "delay": delay.delay,
    "start": width.start,
    "width": width.width,
    "large": large.large,
    "recovery": endurance.recovery,
    "soak": endurance.soak,
}
SYSTEMS = [OURS, *running.NAMES, files.DUCKDB]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", action="extend")
    parser.add_argument(
        "--systems", choices=SYSTEMS, nargs="+", default=SYSTEMS, help="in pages, singles and sql"
    )
    parser.add_argument("--runs", type=int, default=3, help="the median is reported")
    parser.add_argument("--scale", type=float, default=1, help="a share of the full size")
    parser.add_argument("--keep", type=Path, help="a folder in which files and topics are reused")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the broker is stopped
    with ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)
        bench = Bench(folder.absolute(), options.runs, options.scale, options.systems, stack)
        stack.callback(_print_verdicts, bench)
        bench.monitor(bench.file(bench.tiny), *bench.measure)  # compiles the kernels
        for part in options.only or PARTS:
            for line in PARTS[part](bench):
                print(line, flush=True)


def _print_verdicts(bench: Bench) -> None:
    if bench.verdicts:
        print(*tables.header("Figure", "Measured", "Target", ""), *bench.verdicts, sep="\n")


if __name__ == "__main__":
    main()
