"""The DuckDB peer. Arguments: impressions, accounts, and the step of a 24 h window in hours."""

import sys
from pathlib import Path

import duckdb

_CSV_TYPES = {"time": "BIGINT", "viewer": "VARCHAR", "author": "VARCHAR", "post": "VARCHAR"}


def main(impressions: str, accounts: str, step_hours: str) -> None:
    span = 24 // int(step_hours)
    database = duckdb.connect(config={"preserve_insertion_order": False})
    database.execute("SET enable_progress_bar = false")
    database.execute(f"SET VARIABLE step_ms = {int(step_hours) * 3_600_000}")
    database.execute(f"SET VARIABLE span = {span}")
    if impressions.endswith(".csv"):
        database.read_csv(impressions, dtype=_CSV_TYPES).create_view("impressions")
    else:
        database.read_parquet(impressions).create_view("impressions")
    labels = "hash(account) AS author, verified::INTEGER AS positive"
    database.read_parquet(accounts).select(labels).create_view("labels")
    query = Path(__file__).with_name("sliding.sql" if span > 1 else "tumbling.sql")
    for sums in database.execute(query.read_text()).fetchall():
        print(*sums, sep=",")


if __name__ == "__main__":
    main(*sys.argv[1:])
