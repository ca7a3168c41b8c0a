"""Scores that are the dot product of a session's weights and an author's features."""

import numpy as np

from monitors.arrays import Floats, Ints
from monitors.native import LOOKAHEAD, kernel, prefetch
from replay.rankers.batches import Numbers, Sessions


def products(sessions: Sessions, weights: Floats, features: Floats) -> Floats:
    """`weights` are by session and `features` by account. The result is by candidate."""
    scores = np.empty(len(sessions.post))
    _multiply(sessions.starts, sessions.author, weights, features, scores)
    return scores


@kernel
def _multiply(
    starts: Ints, author: Numbers, weights: Floats, features: Floats, out: Floats
) -> None:
    for session in range(len(weights)):
        for candidate in range(starts[session], starts[session + 1]):
            if candidate + LOOKAHEAD < len(author):
                prefetch(features, author[candidate + LOOKAHEAD])
            total = 0.0
            for column in range(weights.shape[1]):
                total += weights[session, column] * features[author[candidate], column]
            out[candidate] = total
