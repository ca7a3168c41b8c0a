"""Times `feedskew.measure` on a table in memory. Arguments: a Parquet file, and options as JSON."""

import json
import sys

import pyarrow.parquet as pq

import feedskew
from benchmarks.stopwatch import Stopwatch


def main(path: str, options: str) -> None:
    impressions = pq.read_table(path)
    watch = Stopwatch()
    feedskew.measure(impressions, per_viewer=False, **json.loads(options))
    print(*watch.read())


if __name__ == "__main__":
    main(*sys.argv[1:])
