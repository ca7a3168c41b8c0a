"""Ranking by one logistic regression for each viewer."""

import math

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import pairwise_distances_argmin

from monitors.arrays import Floats, Ints
from monitors.native import LOOKAHEAD, kernel, prefetch
from replay.rankers.base import Ranker, Setup
from replay.rankers.batches import Feedback, Numbers, Sessions
from replay.rankers.engagement import Tastes, pair_counts
from replay.rankers.products import products

_FACTORS = 7
_FEATURES = 3 + _FACTORS
_NEWTON_STEPS = 4
_PENALTY = 1.0
# An author's rate of reposts starts as if this many posts had been shown at the overall rate.
_PRIOR_SHOWN = 20


class Logistic(Ranker):
    """Predicts a repost from an author's followers, rate of reposts, and audience's tastes.

    A viewer who has reposted nothing borrows the model of the viewer whose past authors are, on
    average, most like the authors of the session's candidates.
    """

    needs_reposts = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        accounts = len(setup.followers)
        self._tastes = Tastes(accounts, _FACTORS, setup.seed)
        self._shown = sparse.csr_array((accounts, accounts))
        self._features = np.zeros((accounts, _FEATURES))
        self._model_of = np.full(accounts, -1)
        # By model. Until there is a real one, every viewer borrows this blank.
        self._weights: Floats = np.zeros((1, _FEATURES))
        self._typical_author: Floats = np.zeros((1, _FEATURES))

    def learn(self, feedback: Feedback) -> None:
        self._tastes.add(feedback)
        self._shown += pair_counts(len(self._features), feedback.viewer, feedback.author)
        if not len(viewers := np.flatnonzero(np.diff(self._tastes.engaged.indptr))):
            return
        self._features = self._author_features()
        shown = self._shown[viewers]
        self._weights = _fitted(shown, self._tastes.engaged[viewers], self._features)
        self._typical_author = _mean_features(shown, self._features)
        self._model_of[viewers] = np.arange(len(viewers))

    def score(self, sessions: Sessions) -> Floats:
        models = self._model_of[sessions.viewer]
        if len(cold := np.flatnonzero(models < 0)):
            parts = np.ones(len(sessions.post)), sessions.author, sessions.starts
            offered = sparse.csr_array(parts, shape=(len(sessions), len(self._features)))[cold]
            typical = _mean_features(offered, self._features)
            models[cold] = pairwise_distances_argmin(typical, self._typical_author)
        scores: Floats = expit(products(sessions, self._weights[models], self._features))
        return scores

    def _author_features(self) -> Floats:
        shown, engaged = self._shown.sum(axis=0), self._tastes.engaged.sum(axis=0)
        rate = engaged.sum() / shown.sum()
        lift = np.log((engaged / rate + _PRIOR_SHOWN) / (shown + _PRIOR_SHOWN))
        fame = np.log1p(self.setup.followers)
        fame = (fame - np.average(fame, weights=shown)) / (fame.max() or 1)
        # Which tastes an author serves, shrunk towards none while reposts are few.
        tastes = self._tastes.authors
        lengths = np.linalg.norm(tastes, axis=1, keepdims=True)
        audience = tastes / (lengths + lengths[engaged > 0].mean() + np.finfo(float).tiny)
        return np.column_stack([np.ones(len(shown)), fame, lift, audience])


def _mean_features(counts: sparse.csr_array, features: Floats) -> Floats:
    means: Floats = counts @ features / np.maximum(counts.sum(axis=1), 1)[:, None]
    return means


def _fitted(shown: sparse.csr_array, engaged: sparse.csr_array, features: Floats) -> Floats:
    """Every viewer's ridge regression at once, by Newton's method."""
    penalty = np.diag([_PENALTY / 100] + [_PENALTY] * (_FEATURES - 1))
    weights = np.zeros((shown.shape[0], _FEATURES))
    observed = engaged @ features
    pairs = shown.indptr.astype(np.int64), shown.indices.astype(np.int32), shown.data
    for _ in range(_NEWTON_STEPS):
        expected, curvature = np.zeros_like(weights), np.tile(penalty, (len(weights), 1, 1))
        _accumulate(*pairs, features, weights, expected, curvature)
        slope = observed - expected - weights @ penalty
        weights += np.linalg.solve(curvature, slope[:, :, None])[:, :, 0]
    return weights


@kernel
def _accumulate(
    starts: Ints,
    author: Numbers,
    times: Floats,
    features: Floats,
    weights: Floats,
    expected: Floats,
    curvature: Floats,
) -> None:
    for viewer in range(len(weights)):
        for pair in range(starts[viewer], starts[viewer + 1]):
            if pair + LOOKAHEAD < len(author):
                prefetch(features, author[pair + LOOKAHEAD])
            own, logit = features[author[pair]], 0.0
            for i in range(_FEATURES):
                logit += weights[viewer, i] * own[i]
            chance = 1 / (1 + math.exp(-logit))
            for i in range(_FEATURES):
                part = times[pair] * chance * own[i]
                expected[viewer, i] += part
                for j in range(_FEATURES):
                    curvature[viewer, i, j] += part * (1 - chance) * own[j]
