"""What a viewer's measures would be on average if the labels were shuffled among the accounts.

The positive authors among `n` labelled ones are then hypergeometric, so nothing need be drawn.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import stats

from monitors.arrays import Floats, Ints
from monitors.measures import result_table
from monitors.study import Study
from monitors.traits import UNLABELLED


def with_chance(viewers: pa.Table, study: Study) -> pa.Table:
    authors = np.asarray(viewers["labelled_authors"])
    traits = np.asarray(pc.index_in(viewers["trait"], pa.array(study.traits, pa.string())))
    abs_blocal, illusion = np.full((2, len(viewers)), np.nan)
    for index, p in enumerate(study.prevalence):
        if p is None:
            continue
        rows = np.flatnonzero((traits == index) & (authors > 0))
        distinct, which = np.unique(authors[rows], return_inverse=True)
        accounts = None
        if study.accounts and not study.settings.prevalence:
            accounts = np.count_nonzero(study.accounts.labels[1:, index] != UNLABELLED)
        abs_blocal[rows], illusion[rows] = (c[which] for c in expected(distinct, p, accounts))
    chance = result_table(chance_abs_blocal=abs_blocal, chance_illusion_share=illusion)
    for name in chance.column_names:
        viewers = viewers.append_column(name, chance[name])
    return viewers


def expected(authors: Ints, p: float, accounts: Any) -> tuple[Floats, Floats]:
    """`abs_blocal`, and the chance of a positive majority. With no `accounts`, they are endless."""
    above_mean = np.floor(authors * p) + 1
    if accounts is None:
        family, shape, negatives_left = stats.binom, (authors, p), np.full(len(authors), 1 - p)
    else:
        family, shape = stats.hypergeom, (accounts, round(p * accounts), authors)  # type: ignore[assignment]
        negatives_left = 1 - p - (authors - above_mean) / accounts
    # De Moivre's formula for the mean absolute deviation.
    deviation = 2 * above_mean * negatives_left * family.pmf(above_mean, *shape)
    return deviation / authors, family.sf(authors // 2, *shape)
