"""Ranking by non-negative matrix factorisation."""

from monitors.arrays import Floats
from replay.rankers.base import Ranker, Setup
from replay.rankers.batches import Feedback, Sessions
from replay.rankers.engagement import Tastes
from replay.rankers.products import products

_FACTORS = 15


class Nmf(Ranker):
    """The score is the fitted count of reposts. A viewer who has none gets the mean taste."""

    needs_reposts = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._tastes = Tastes(len(setup.followers), _FACTORS, setup.seed)
        self._mean_taste = self._tastes.viewers[0].copy()

    def learn(self, feedback: Feedback) -> None:
        self._tastes.add(feedback)
        viewers = self._tastes.viewers
        self._mean_taste = viewers.sum(axis=0) / max(viewers.any(axis=1).sum(), 1)

    def score(self, sessions: Sessions) -> Floats:
        weights = self._tastes.viewers[sessions.viewer]
        weights[~weights.any(axis=1)] = self._mean_taste
        return products(sessions, weights, self._tastes.authors)
