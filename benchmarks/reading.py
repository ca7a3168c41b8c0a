"""Times the reading of each kind of input: `python -m benchmarks.reading [SCALE]`."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb

from benchmarks.commands import Command
from benchmarks.workload import START_MS, TRAIT, Workload

_ISO_TIME = "strftime(epoch_ms(time), '%Y-%m-%dT%H:%M:%S.%gZ') AS time"


def cases(folder: Path, scale: float) -> Iterator[tuple[str, list[str | Path]]]:
    """Writes each input just before it is needed."""
    load = Workload(int(12e6 * scale), viewers=int(1e5 * scale), authors=int(1e6 * scale))
    log, accounts = load.write(folder / "log.parquet"), load.write_accounts(folder / "a.parquet")
    labels: list[str | Path] = ["--trait", TRAIT, "--accounts", accounts]
    yield f"{load.impressions:,} impressions, Parquet", [log, *labels]
    for name, rows in {
        "log.csv": "*",
        "iso-times.csv": f"* REPLACE ({_ISO_TIME})",
        "log.jsonl": "*",
    }.items():
        duckdb.sql(f"COPY (SELECT {rows} FROM '{log}') TO '{folder / name}'")
        yield f"the same as {name}", [folder / name, *labels]
        (folder / name).unlink()

    files = int(5000 * scale)
    duckdb.sql(
        f"""COPY (SELECT *, row_number() OVER () % {files} AS part
        FROM (FROM '{log}' LIMIT {100 * files})) TO '{folder / "small"}' (PARTITION_BY part)"""
    )
    yield f"{files:,} CSV files of 100 rows", [folder / "small", *labels]

    _write_exports(folder / "exports", files)
    yield f"{files:,} exports of 100 posts", [folder / "exports", "--viewer-from", "folder"]

    follows, some = int(17e6 * scale), next((folder / "small").iterdir())
    for name, form in {"follows.csv": "", "edges.txt": "(HEADER false, DELIMITER ' ')"}.items():
        duckdb.sql(
            f"""COPY (SELECT range // 3000 AS follower, hash(range % 999983) >> 1 AS followed
            FROM range({follows})) TO '{folder / name}' {form}"""
        )
        yield f"{follows:,} follows as {name}", [some, *labels, "--follows", folder / name]
        (folder / name).unlink()


def _write_exports(folder: Path, files: int) -> None:
    for number in range(files):
        records = (
            {
                "source_platform": "tiktok.com",
                "source_url": "https://www.tiktok.com/api/recommend/item_list/",
                "timestamp_collected": START_MS + number * 60_000 + post,
                "data": {"id": f"{number}-{post}", "author": {"id": post}, "desc": "word " * 900},
            }
            for post in range(100)
        )
        path = folder / f"viewer{number % 40}" / f"{number}.ndjson"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(map(json.dumps, records)))


def main(scale: float) -> None:
    print("| Input to `feedskew monitor` | Seconds | Peak MiB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for title, arguments in cases(Path(folder), scale):
            cost = Command("monitor", *arguments, "--out", f"{folder}/out").finished()
            print(f"| {title} | {cost.seconds:.1f} | {cost.peak_bytes / 2**20:.0f} |", flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 1)
