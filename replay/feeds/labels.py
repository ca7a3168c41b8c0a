"""A made-up trait: drawn at a prevalence, then swapped until it goes with follower counts."""

from typing import NamedTuple

import numpy as np

from monitors.arrays import Floats
from monitors.errors import FeedskewError
from replay.rankers.batches import NEGATIVE, POSITIVE, UNLABELLED, Labels


class Swapped(NamedTuple):
    labels: Labels
    rho: float
    """The correlation that was reached."""
    at_limit: bool
    """The target is at or beyond the graph's ceiling, or its floor."""


def draw_labels(accounts: int, prevalence: float, random: np.random.Generator) -> Labels:
    """The share of positive accounts is as near to `prevalence` as whole accounts allow."""
    if not 0 < prevalence < 1:
        raise FeedskewError(f"--prevalence is a share between 0 and 1; not {prevalence:g}.")
    if not 0 < (positives := round(prevalence * accounts)) < accounts:
        raise FeedskewError(
            f"At a prevalence of {prevalence:g}, all {accounts:,} accounts would have the same "
            "label. Choose one nearer to 0.5."
        )
    labels = np.full(accounts, NEGATIVE, np.int8)
    labels[random.choice(accounts, positives, replace=False)] = POSITIVE
    return labels


def correlation(labels: Labels, followers: Floats) -> float:
    """Rho, over the labelled accounts. It is 0 where labels or follower counts do not vary."""
    known = labels != UNLABELLED
    trait, counts = labels[known] == POSITIVE, followers[known]
    if not len(trait) or not (spread := trait.std() * counts.std()):
        return 0.0
    return float(trait.mean() * (counts[trait].mean() - counts.mean()) / spread)


def swap_to(
    labels: Labels, followers: Floats, target: float, random: np.random.Generator
) -> Swapped:
    """Swaps the labels of random pairs until rho first reaches `target`, or can go no further."""
    if not -1 <= target <= 1:
        raise FeedskewError(f"--rho is a correlation, from -1 to 1; not {target:g}.")
    labels, known = labels.copy(), labels != UNLABELLED
    gap = target - correlation(labels, followers)
    # Lowering rho is raising it against negated counts.
    counts = np.copysign(1, gap) * followers
    # Rho is linear in the followers of the positive accounts: this many more are wanted.
    wanted = abs(gap) * known.sum() * labels[known].std() * followers[known].std()
    positive, negative = np.flatnonzero(labels == POSITIVE), np.flatnonzero(labels == NEGATIVE)
    at_limit = bool(gap) and not wanted
    while wanted > 0 and not at_limit:
        # Leaving out accounts that no swap can involve keeps the last few swaps quick to find.
        low = positive[counts[positive] < counts[negative].max(initial=-np.inf)]
        high = negative[counts[negative] > counts[positive].min(initial=np.inf)]
        pairs = min(len(low), len(high))
        low, high = (random.choice(side, pairs, replace=False) for side in (low, high))
        gains = np.maximum(counts[high] - counts[low], 0)
        swaps = (gains > 0) & (gains.cumsum() - gains < wanted)
        labels[low[swaps]], labels[high[swaps]] = NEGATIVE, POSITIVE
        wanted -= gains[swaps].sum()
        either = np.concatenate([positive, negative])
        positive, negative = either[labels[either] == POSITIVE], either[labels[either] == NEGATIVE]
        at_limit = not pairs
    return Swapped(labels, correlation(labels, followers), at_limit)
