"""A small made-up platform with two feeds. One has a ranker, and that ranker changes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from monitors.arrays import Ints
from monitors.measures import TIME

TRAIT = "verified=true"
DAYS = 14
CHANGE_DAY = 10

_HOUR_MS = 3_600_000
START_MS = 1_714_521_600_000  # 2024-05-01
CHANGE_MS = START_MS + CHANGE_DAY * 24 * _HOUR_MS

_ACCOUNTS, _VIEWERS, _FOLLOWS_EACH = 5_000, 1_000, 150
_PREVALENCE = 0.1
_CANDIDATES, _PAGE = 60, 15
_VISITS_PER_HOUR = 0.15
# How much the ranker favours popular authors, against noise with a deviation of 1.
_BOOST_BEFORE, _BOOST_AFTER = 0.25, 1.5


@dataclass(frozen=True)
class Platform:
    accounts: pa.Table
    follows: pa.Table
    impressions: pa.Table


def demo_platform(seed: int) -> Platform:
    """Popular accounts are more often verified, so a taste for popularity inflates the trait."""
    random = np.random.default_rng(seed)
    popularity = random.normal(size=_ACCOUNTS)
    merit = popularity + random.normal(size=_ACCOUNTS)
    verified = merit > np.quantile(merit, 1 - _PREVALENCE)
    appeal = 0.4 * popularity + random.gumbel(size=(_VIEWERS, _ACCOUNTS))
    followed = np.argpartition(-appeal, _FOLLOWS_EACH, axis=1)[:, :_FOLLOWS_EACH]

    hours = np.arange(DAYS * 24)
    daily_cycle = 1 - 0.6 * np.cos(2 * np.pi * (hours - 4) / 24)
    visiting = random.random((len(hours), _VIEWERS)) < _VISITS_PER_HOUR * daily_cycle[:, None]
    hour, viewer = np.nonzero(visiting)
    time_ms = np.sort(START_MS + hour * _HOUR_MS + random.integers(_HOUR_MS, size=len(hour)))
    newest_posts = random.integers(_FOLLOWS_EACH, size=(len(viewer), _CANDIDATES))
    candidates = followed[viewer[:, None], newest_posts]

    is_ranked = viewer % 2 == 1
    boost = np.where(time_ms < CHANGE_MS, _BOOST_BEFORE, _BOOST_AFTER)[:, None]
    scores = boost * popularity[candidates] + random.normal(size=candidates.shape)
    order = np.where(is_ranked[:, None], np.argsort(-scores, axis=1), np.arange(_CANDIDATES))
    pages = np.take_along_axis(candidates, order[:, :_PAGE], axis=1)

    def named(kind: str, numbers: Ints) -> pa.Array:
        return pa.array([f"{kind}-{n}" for n in range(numbers.max() + 1)]).take(numbers)

    feeds = pa.array(["chronological", "ranked"])
    return Platform(
        accounts=pa.table({"account": named("author", np.arange(_ACCOUNTS)), "verified": verified}),
        follows=pa.table(
            {
                "follower": named("viewer", np.arange(_VIEWERS).repeat(_FOLLOWS_EACH)),
                "followed": named("author", followed.ravel()),
            }
        ),
        impressions=pa.table(
            {
                "time": pa.array(time_ms.repeat(_PAGE), TIME),
                "viewer": named("viewer", viewer.repeat(_PAGE)),
                "author": named("author", pages.ravel()),
                "feed": feeds.take(is_ranked.astype(int).repeat(_PAGE)),
            }
        ),
    )
