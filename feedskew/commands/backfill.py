"""`feedskew backfill`."""

import csv
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.openmetrics.exposition import generate_latest
from prometheus_client.registry import Collector

from dashboards.csv_text import from_cell
from feedskew.commands import terminal
from monitors.errors import FeedskewError
from monitors.metrics import WINDOW_COLUMNS, metric_name

# Prometheus looks back 5 minutes for a sample, so a value is repeated until the next window.
_REPEAT_S = 240
_DAY_S, _HOUR_S = 86_400, 3_600
# Prometheus still holds these hours in memory, where a block would overlap them.
_TOO_RECENT_S = 3 * _HOUR_S
# One of Prometheus's own block sizes. Blocks start on its multiples.
_BLOCK_S = 54 * _HOUR_S

_Row = dict[str, str]


def backfill(run: Path, blocks: Path) -> None:
    if not shutil.which("promtool"):
        raise FeedskewError("backfill needs promtool, which comes with Prometheus, on the PATH.")
    if any(blocks.glob("*/meta.json")):
        raise FeedskewError(f"{blocks} has blocks already. Choose an empty folder with --blocks.")
    windows, until_s = _read(run / "windows.csv"), time.time() - _TOO_RECENT_S
    step_s = min((later - end for end, later in pairwise(sorted(windows))), default=_HOUR_S)
    by_block: dict[int, list[tuple[int, list[_Row]]]] = defaultdict(list)
    for end_s, rows in sorted(windows.items()):
        for moment in range(end_s, min(end_s + step_s, int(until_s)), _REPEAT_S):
            by_block[moment // _BLOCK_S].append((moment, rows))
    if not by_block:
        raise FeedskewError(f"{run} has no window older than 3 hours, which backfill needs.")
    for moments in by_block.values():
        _write_block(generate_latest(_Samples(moments)), blocks)  # type: ignore[no-untyped-call]

    days = int(time.time() - min(windows)) // _DAY_S + 4
    terminal.out.print(
        f"Wrote {blocks}. Move the blocks in it into Prometheus's data folder.\n"
        f"First start Prometheus with --storage.tsdb.retention.time={days}d or more: it deletes "
        "older blocks, by default after 15 days."
    )
    if recent := sum(end_s >= until_s for end_s in windows):
        terminal.out.print(f"Left out {recent} windows from the last 3 hours.")


def _read(path: Path) -> dict[int, list[_Row]]:
    windows = defaultdict(list)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = filter(None, csv.reader(file))
            header = next(lines, [])
            for line in lines:
                row = dict(zip(header, line, strict=True))
                for column in WINDOW_COLUMNS:
                    float(row[column] or 0)
                row |= {name: from_cell(row[name]) for name in ("feed", "trait")}
                windows[int(datetime.fromisoformat(row["window_end"]).timestamp())].append(row)
    except (OSError, KeyError, ValueError, csv.Error) as error:
        raise FeedskewError(
            f"Cannot read {path} as monitor writes it ({error!r}). Give the --out of a run."
        ) from error
    return windows


class _Samples(Collector):
    def __init__(self, moments: list[tuple[int, list[_Row]]]) -> None:
        self._series: dict[tuple[str, str], list[tuple[int, _Row]]] = defaultdict(list)
        for moment, rows in moments:
            for row in rows:
                self._series[row["feed"], row["trait"]].append((moment, row))

    def collect(self) -> Iterator[Metric]:
        for column, description in WINDOW_COLUMNS.items():
            family = GaugeMetricFamily(metric_name(column), description, labels=["feed", "trait"])
            for labels, samples in self._series.items():
                for moment, row in samples:
                    if row[column]:
                        family.add_metric(labels, float(row[column]), moment)
            yield family


def _write_block(openmetrics: bytes, blocks: Path) -> None:
    with tempfile.NamedTemporaryFile() as file:
        file.write(openmetrics)
        file.flush()
        create = ["promtool", "tsdb", "create-blocks-from", f"--max-block-duration={_BLOCK_S}s"]
        command = [*create, "openmetrics", file.name, str(blocks.absolute())]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise FeedskewError(f"promtool could not write to {blocks}: {done.stderr.strip()}")
