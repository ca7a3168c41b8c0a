"""The viewers' means as samples: one for each trait, group of viewers and measure."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from monitors.study import Study
from offline.output import Output
from offline.statistics import Sample
from offline.tables import groups

# Labelled authors in a viewer's window, on average. Under the first, most windows have no share
# at all. Under the second, one author makes a majority.
MIN_LABELLED, MIN_LABELLED_FOR_ILLUSION = 1, 3


class Group(NamedTuple):
    feed: str | None
    """None for all feeds pooled."""
    segment: str | None = None


@dataclass(frozen=True)
class Means:
    """Of one trait and group: a row for each viewer, in the order of their numbers."""

    viewers: pa.Table

    def sample(self, measure: str) -> Sample:
        values = np.asarray(self.viewers[measure], float)
        return Sample.of(self.viewers["number"], values, self._doubt(measure, values))

    def _doubt(self, measure: str, values: np.ndarray) -> str | None:
        known = np.count_nonzero(~np.isnan(values))
        if measure.startswith("gini"):
            needs = {"slope": "two whole weeks", "depth": "a day of that many impressions"}
            if known < min(2, len(values)) and (need := needs.get(measure.split("_")[-1])):
                return f"{'only one' if known else 'no'} viewer has {need}"
            return None
        if measure in ("impressions", "impressions_slope", "labelled_authors"):
            return None
        authors = float(np.mean(self.viewers["labelled_authors"]))
        if authors < (MIN_LABELLED_FOR_ILLUSION if "illusion" in measure else MIN_LABELLED):
            return f"too few authors are labelled ({authors:.1f} for each viewer and window)"
        if measure.endswith("_slope") and known < min(2, len(values)):
            return f"{'only one' if known else 'no'} viewer was seen on more than one day"
        return None


def means_by_group(output: Output, trait: str | None) -> dict[Group, Means]:
    table = output.fetch(
        """SELECT dense_rank() OVER (ORDER BY viewer) AS number, * FROM viewer_means
        WHERE trait IS NOT DISTINCT FROM ?
        ORDER BY feed NULLS FIRST, segment NULLS FIRST, number""",
        trait,
    ).combine_chunks()
    return {Group(*key): Means(rows) for key, rows in groups(table, "feed", "segment")}


def share_measure(study: Study, trait: str) -> str:
    """Without a prevalence, the share of authors takes Blocal's place."""
    return "author_share" if study.prevalence[study.traits.index(trait)] is None else "blocal"


def compared_measures(study: Study, trait: str | None) -> list[str]:
    shares = [share_measure(study, trait), "impression_share", "illusion_share"] if trait else []
    levels = [*shares, "gini", *["gini_follows"] * bool(len(study.follows))]
    return [*levels, "gini_at_depth", *(f"{measure}_slope" for measure in levels)]
