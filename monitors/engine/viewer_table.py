"""The published columns of each viewer."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.engine.counters import SHARES, fill_shares
from monitors.engine.roster import Roster
from monitors.engine.tally import Tally
from monitors.ids import id_keys
from monitors.measures import TIME, result_table
from monitors.study import Study


def viewer_table(
    study: Study,
    roster: Roster,
    tally: Tally,
    end_ms: int,
    names: pa.StringArray | None,
    counts: Sequence[str],
) -> pa.Table:
    """One row for each feed, trait and viewer with an impression, in no set order.

    `counts` names further `COUNTERS` to give.
    """
    slots = np.flatnonzero(tally.counters[:, 0]["impressions"])
    if names is not None:
        slots = slots[np.isin(roster.members["key"][slots], id_keys(names))]
        slots = slots[np.asarray(pc.is_in(roster.names(slots), names))]
    counters = tally.counters[slots].reshape(-1)
    shares = np.empty((len(SHARES), len(counters)))
    if len(counters):
        fill_shares(counters, tally.follow_totals(slots).reshape(len(counters), -1), shares)
    author_share, impression_share, gini, gini_follows, follow_share = shares
    viewer, trait = np.divmod(np.arange(len(counters)), len(study.traits))
    return result_table(
        window_end=pa.repeat(pa.scalar(end_ms, TIME), len(counters)),
        feed=pa.array(roster.feeds, pa.string()).take(roster.members["feed"][slots][viewer]),
        trait=pa.array(study.traits, pa.string()).take(trait),
        viewer=roster.names(slots).take(viewer),
        impressions=counters["impressions"],
        authors=counters["authors"],
        **{name: counters[name] for name in counts},
        author_share=author_share,
        impression_share=impression_share,
        blocal=author_share - np.array(study.prevalence, float)[trait],
        illusion=pa.array(author_share > 0.5, mask=np.isnan(author_share)),
        gini=gini,
        gini_follows=gini_follows,
        follow_share=follow_share,
    )
