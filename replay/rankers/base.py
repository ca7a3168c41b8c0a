"""The interface that the archive experiment and the simulator share."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from monitors.arrays import Floats
from replay.rankers.batches import Exposure, Feedback, Feeds, Sessions
from replay.rankers.selection import best_first


@dataclass(frozen=True)
class Setup:
    """What stays the same for the whole of a run."""

    followers: Floats
    """By account. Its length is the number of accounts, viewers included."""
    seed: int = 0
    ids: pa.Array | None = None
    """By account: its id in the user's tables."""
    base: str = "popularity"
    """The ranker that `calibrated` wraps."""
    tolerance: float = 0.75
    """How far `calibrated` may stray from its target, in authors."""


class Ranker:
    """Scores candidates, then picks from them. Most rankers define only `score`.

    `score` never sees the trait, so one call serves every prevalence, rho and length. Neither it
    nor `pick` changes the ranker, so threads can share one between calls to `learn`.
    """

    uses_trait = False
    """If not, `pick` needs no `exposure`, and a shorter feed is the start of a longer one."""
    needs_reposts = False
    """It is of no use without calls to `learn`. Likes can stand in for reposts."""
    columns: Sequence[str] = ()
    """The columns of the posts that it reads, from `Posts.columns`."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def score(self, sessions: Sessions) -> Floats:
        """By candidate; higher is better. Finite and not negative, to serve as gains in NDCG."""
        raise NotImplementedError

    def pick(
        self, sessions: Sessions, scores: Floats, length: int, exposure: Exposure | None = None
    ) -> Feeds:
        """Each feed has `length` posts, or every candidate if there are fewer."""
        return best_first(sessions, scores, length)

    def learn(self, feedback: Feedback) -> None:
        """Takes what happened since the last call, all of it before any session yet to come."""
