"""The trend again, with the gaps between each viewer's first and last window filled in."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from monitors.arrays import Floats
from monitors.measures import ratio
from monitors.study import Study
from offline.output import Output
from offline.statistics import Sample, level
from offline.tables import COUNT, LEVEL_COLUMNS, TEXT, groups, table_of

# Iterative imputation fits a model for each viewer with a gap, so a large feed is sampled.
MAX_VIEWERS = 40

_COLUMNS = {"trait": TEXT, "feed": TEXT, "method": TEXT, "filled": COUNT} | LEVEL_COLUMNS


def store_imputed_trends(output: Output, study: Study, feeds: Sequence[str], seed: int) -> None:
    step_s = study.settings.windows.step_ms // 1000
    series = output.fetch(
        """WITH chosen AS (
            SELECT feed, viewer FROM work.spans WHERE list_contains($1, feed)
            QUALIFY row_number() OVER (PARTITION BY feed ORDER BY md5($2 || viewer)) <= $3
        )
        SELECT trait, feed, author_share, epoch(window_end) AS second,
            dense_rank() OVER (PARTITION BY trait, feed ORDER BY viewer) - 1 AS viewer
        FROM viewer_windows JOIN chosen USING (feed, viewer)
        WHERE author_share IS NOT NULL ORDER BY trait, feed""",
        [*feeds],
        str(seed),
        MAX_VIEWERS,
    )
    rows = []
    for key, own in groups(series, "trait", "feed"):
        seconds, viewer = np.asarray(own["second"]), np.asarray(own["viewer"])
        step = np.round((seconds - seconds.min()) / step_s).astype(int)
        shares = np.full((step.max() + 1, viewer.max() + 1), np.nan)
        shares[step, viewer] = own["author_share"]
        for method, filled in _filled(shares):
            slopes = _slopes(filled) * 86_400 / step_s
            gaps = int(np.isnan(shares).sum() - np.isnan(filled).sum())
            rows.append((*key, method, gaps, *level(Sample.in_order(slopes))))
    output.store("imputed_trends", table_of(rows, _COLUMNS))


def _filled(shares: Floats) -> Iterator[tuple[str, Floats]]:
    """`shares` has a row for each step and a column for each viewer."""
    known = ~np.isnan(shares)
    inside = np.maximum.accumulate(known) & np.maximum.accumulate(known[::-1])[::-1]
    yield "none", shares
    if not (has_gap := (inside & ~known).any(axis=0)).any():
        return
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer, SimpleImputer

    for method in ("mean", "median", "most_frequent"):
        yield method, np.where(inside, SimpleImputer(strategy=method).fit_transform(shares), np.nan)
    # A viewer with no gap needs no model. As a predictor, it has its mean wherever it is absent.
    given = np.where(known | has_gap, shares, np.nanmean(shares, axis=0))
    imputer = IterativeImputer(max_iter=3, min_value=0, max_value=1, skip_complete=True)
    with warnings.catch_warnings(action="ignore"):  # that a few rounds did not converge
        filled = imputer.fit_transform(given)
    yield "iterative", np.where(inside, filled, np.nan)


def _slopes(shares: Floats) -> Floats:
    steps = np.where(np.isnan(shares), np.nan, np.arange(len(shares))[:, None])
    steps -= np.nanmean(steps, axis=0)
    return ratio(np.nansum(steps * shares, axis=0), np.nansum(steps**2, axis=0))
