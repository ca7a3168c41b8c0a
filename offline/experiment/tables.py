"""An experiment's results and tests. Each viewer gives one value: their mean over days."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
import pyarrow as pa

from monitors.arrays import Floats
from monitors.measures import result_table
from offline.experiment.design import ALL, length_text
from offline.experiment.trial import Trial
from offline.output import Output
from offline.statistics import Sample, compare_all
from offline.tables import DIFFERENCE_COLUMNS, TEXT, table_of

TESTED = (
    *("blocal", "abs_blocal", "impression_share", "illusion_share"),
    *("gini_follows", "gini", "ndcg"),
)
REPORTED = (*TESTED[:-1], "author_share", "network_blocal", "feed_effect", "authors", "ndcg")

_Key = tuple[str, int]
_Samples = Mapping[_Key, Mapping[str, Sample]]

_NAMES = ("trait", "measure", "ranker_a", "length_a", "ranker_b", "length_b")
_COMPARISONS = dict.fromkeys(_NAMES, TEXT) | DIFFERENCE_COLUMNS

_RESULTS = """
SELECT ranker, length, prevalence, rho, ndcg, trait, rho_target, viewers, labelled_viewers,
    sessions, impressions, coverage, illusion_viewers,
    levels.* EXCLUDE (place, ranker, length, trait, ndcg, viewers, labelled_viewers)
FROM levels JOIN traits USING (trait) JOIN (
    SELECT ranker, length, trait, sum(viewers)::BIGINT AS sessions,
        sum(impressions)::BIGINT AS impressions,
        round(sum(round(coverage * impressions)) / sum(impressions), 12) AS coverage,
        round(avg(illusion_viewers), 12) AS illusion_viewers
    FROM days GROUP BY ALL
) USING (ranker, length, trait)
ORDER BY place
"""


def tabulate(trial: Trial, output: Output) -> tuple[pa.Table, pa.Table]:
    """The results and the comparisons, which are also stored."""
    keys = [*product(trial.compared, trial.design.depths)]
    traits, levels, tests = trial.traits.study.traits, [], list[tuple[Any, ...]]()
    for index, trait in enumerate(traits):
        samples = {key: _samples(trial.viewer_means(*key, index)) for key in keys}
        for place, ((ranker, depth), own) in enumerate(samples.items()):
            key = {"ranker": ranker, "length": length_text(depth), "trait": trait}
            levels.append(key | {"place": place * len(traits) + index} | _level(own))
        tests += _comparisons(trait, samples)

    columns = {name: np.array([row[name] for row in levels]) for name in levels[0]}
    output.database.register("levels", result_table(**columns))
    output.database.register("traits", trial.traits.table())
    results, comparisons = output.fetch(_RESULTS), table_of(tests, _COMPARISONS)
    for name, table in {"results": results, "comparisons": comparisons}.items():
        output.store(name, table)
        output.write_csv(name, table)
    return results, comparisons


def _samples(means: Mapping[str, Floats]) -> dict[str, Sample]:
    return {name: Sample.in_order(own) for name, own in means.items()}


def _level(samples: Mapping[str, Sample]) -> dict[str, float]:
    row: dict[str, float] = {"viewers": len(samples["gini"])}
    row["labelled_viewers"] = len(samples["blocal"])
    for name in REPORTED:
        size = len(sample := samples[name])
        row[name] = sample.mean if size else np.nan
        row[f"{name}_se"] = sample.error if size > 1 else np.nan
    return row


def _comparisons(trait: str | None, samples: _Samples) -> Iterator[tuple[Any, ...]]:
    """Holm's correction runs over all the pairs of one trait and measure."""
    for measure in TESTED:
        pairs = _pairs([*samples], measure)
        tests = compare_all((samples[a][measure], samples[b][measure]) for a, b in pairs)
        for (a, b), test in zip(pairs, tests, strict=True):
            yield trait, measure, a[0], length_text(a[1]), b[0], length_text(b[1]), *test


def _pairs(keys: Sequence[_Key], measure: str) -> list[tuple[_Key, _Key]]:
    """Rankers at one length, then lengths of one ranker. Whole feeds differ only in order."""
    pairs = [*combinations(keys, 2)]
    rankers = [(a, b) for a, b in pairs if a[1] == b[1] and (a[1] != ALL or measure == "ndcg")]
    return sorted(rankers, key=lambda pair: pair[0][1]) + [(a, b) for a, b in pairs if a[0] == b[0]]
