"""Splits the impressions by a column of theirs, or by something known of the viewer."""

import re

import numpy as np
import pyarrow as pa

from monitors.errors import FeedskewError
from monitors.follows import FOLLOWED
from monitors.study import Study
from monitors.traits import NEGATIVE, NUMBER, POSITIVE
from offline.audit.settings import Evidence
from offline.audit.shards import Shards
from offline.audit.viewers import Grouping
from offline.output import Output
from replay.readers.layout import UNKNOWN
from replay.readers.source import folded

FOLLOWS = "follows"
MAX_SEGMENTS = 100
# A column of numbers with more values than this is cut at its quartiles.
_MAX_NUMBERS = 10


def own_trait(by: str, study: Study) -> int | None:
    """The number of the trait that `by` names, whole or by its column."""
    traits = study.settings.traits if study.accounts else ()
    named = (n for n, t in enumerate(traits) if folded(by) in (folded(str(t)), folded(t.column)))
    return next(named, None)


def segmented(output: Output, evidence: Evidence, shards: Shards, by: str) -> Grouping:
    """Every impression twice: in its segment of its feed, and in its segment of all feeds."""
    if evidence.by_impression:
        queries, units = shards.queries, shards.everything
    else:
        output.store("work.viewer_values", _viewer_values(output, evidence, by))
        queries = [
            f"SELECT * EXCLUDE (s.segment) FROM ({query}) s "
            "LEFT JOIN work.viewer_values USING (viewer)"
            for query in shards.queries
        ]
        units = "FROM work.viewer_values WHERE viewer IN (SELECT viewer FROM work.spans)"
    values = output.fetch(
        f"SELECT segment, count(*) FROM ({units}) WHERE segment != '' GROUP BY ALL ORDER BY ALL"
    )
    names = _names(values[0].to_pylist(), np.asarray(values[1]))
    if len({*names}) > MAX_SEGMENTS:
        raise FeedskewError(
            f"--by {by} gives {len({*names}):,} segments, and at most {MAX_SEGMENTS} can be "
            "compared. Choose a column with fewer values."
        )
    segments = pa.table({"segment": values[0], "name": pa.array(names, pa.string())})
    output.store("work.segments", segments)
    return Grouping(
        "segment_",
        [
            f"""SELECT * REPLACE (to_json([{feed}, coalesce(name, '{UNKNOWN}')])::VARCHAR AS feed)
            FROM ({query}) LEFT JOIN work.segments USING (segment)"""
            for query in queries
            for feed in ("feed", "NULL")
        ],
        "feed ->> 0 AS feed, feed ->> 1 AS segment",
    )


def _viewer_values(output: Output, evidence: Evidence, by: str) -> pa.Table:
    if evidence.by_viewer is not None:
        return evidence.by_viewer.rename_columns(["viewer", "segment"])
    study = evidence.study
    viewers = output.fetch("SELECT DISTINCT viewer, viewer_key FROM work.spans")
    keys = np.array(viewers["viewer_key"])
    if (trait := own_trait(by, study)) is not None and study.accounts:
        meanings = {POSITIVE: study.traits[trait], NEGATIVE: f"not {study.traits[trait]}"}
        labels = study.accounts.labels[study.accounts.numbers(keys), trait]
        values = pa.array([meanings.get(label) for label in labels.tolist()], pa.string())
    else:
        counts = study.follows.totals[study.follows.numbers(keys), 0, FOLLOWED]
        values = pa.array(counts, mask=counts == 0).cast(pa.string())
    return pa.table({"viewer": viewers["viewer"], "segment": values})


def _names(values: list[str], weights: np.ndarray) -> list[str]:
    if len(values) <= _MAX_NUMBERS or not all(re.match(NUMBER, value) for value in values):
        return values
    numbers = np.array(values, float)
    cuts = np.quantile(numbers, [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf")
    quarters = np.searchsorted(cuts, numbers)
    ranges = {
        quarter: "{:.15g} to {:.15g}".format(*np.sort(numbers[quarters == quarter])[[0, -1]])
        for quarter in np.unique(quarters)
    }
    return [ranges[quarter] for quarter in quarters]
