"""The rankers that embed viewers and authors. They need the extra `neural`."""

import math

import numpy as np

from monitors.arrays import Floats
from replay.rankers import networks
from replay.rankers.base import Ranker, Setup
from replay.rankers.batches import Feedback, Numbers, Sessions

# JAX compiles once for each shape, so work is cut into pieces of these.
_TRAINING, _SCORING = (32, 256), (32, 1024)
_FEWEST_PIECES = 2
_REMEMBERED = 1 << 22


class _Neural(Ranker):
    """Each call to `learn` trains on the new feedback, mixed with as much again of all so far."""

    needs_reposts = True
    design: networks.Design

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._random = np.random.default_rng(setup.seed)
        self._state = networks.initial(self.design, len(setup.followers), self._random)
        self._examples: Numbers = np.zeros((0, 3), np.int32)

    def learn(self, feedback: Feedback) -> None:
        if not len(feedback.viewer):
            return
        new = np.column_stack([self._rows(feedback.viewer, feedback.author), feedback.engaged])
        self._examples = np.concatenate([self._examples[-_REMEMBERED:], new])
        size = math.prod(_TRAINING)
        pieces = max(math.ceil(2 * len(new) / size), _FEWEST_PIECES)
        half, known = pieces * size // 2, len(self._examples)
        recent = np.resize(known - 1 - self._random.permutation(len(new)), half)
        chosen = np.column_stack([recent, self._random.integers(known, size=half)])
        for piece in chosen.reshape(pieces, *_TRAINING):
            examples = self._examples[piece]
            rows, engaged = examples[:, :, :2], examples[:, :, 2].astype(np.float32)
            self._state = networks.train(self.design, self._state, rows, engaged)

    def score(self, sessions: Sessions) -> Floats:
        rows = self._rows(sessions.viewer.repeat(sessions.sizes), sessions.author)
        padded = np.pad(rows, [(0, -len(rows) % math.prod(_SCORING)), (0, 0)])
        pieces = padded.reshape(-1, *_SCORING, 2)
        scores = [networks.predict(self.design, self._state, piece) for piece in pieces]
        return np.array(scores, np.float64).ravel()[: len(rows)]

    def _rows(self, viewer: Numbers, author: Numbers) -> Numbers:
        return np.column_stack([viewer, author + len(self.setup.followers)])


class Ncf(_Neural):
    """Neural collaborative filtering (He et al. 2017), with a focal loss."""

    design = networks.Design(hidden=(128,), is_wide=False, focus=2.0)


class WideDeep(_Neural):
    """Linear terms beside a deep network (Cheng et al. 2016)."""

    design = networks.Design(hidden=(128, 64), is_wide=True, focus=0.0)
