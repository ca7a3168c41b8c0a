"""Who has engaged with whom, and the tastes that a factorisation finds in that."""

import numpy as np
from scipy import sparse
from sklearn.decomposition import non_negative_factorization

from monitors.arrays import Floats
from replay.rankers.batches import Feedback, Numbers

# Each fit starts from the last, so a few rounds keep up.
_FIRST_ROUNDS, _LATER_ROUNDS = 60, 15


def pair_counts(accounts: int, viewer: Numbers, author: Numbers) -> sparse.csr_array:
    """A viewer-by-author matrix of how often each pair occurs."""
    return sparse.csr_array((np.ones(len(viewer)), (viewer, author)), shape=(accounts, accounts))


class Tastes:
    """A non-negative factorisation of the viewer-by-author matrix of reposts or likes."""

    def __init__(self, accounts: int, factors: int, seed: int) -> None:
        self.engaged = sparse.csr_array((accounts, accounts))
        self.viewers: Floats = np.zeros((accounts, factors))
        self.authors: Floats = np.zeros((accounts, factors))
        """Both are by account, and zero for one that has had no part in a repost."""
        self._random = np.random.default_rng(seed)

    def add(self, feedback: Feedback) -> None:
        if not feedback.engaged.any():
            return
        rounds = _LATER_ROUNDS if self.engaged.nnz else _FIRST_ROUNDS
        pairs = feedback.viewer[feedback.engaged], feedback.author[feedback.engaged]
        self.engaged += pair_counts(len(self.viewers), *pairs)
        rows = np.flatnonzero(np.diff(self.engaged.indptr))
        columns = np.flatnonzero(np.bincount(self.engaged.indices))
        counts, factors = self.engaged[rows][:, columns], self.viewers.shape[1]
        # A little noise starts new accounts off, and revives a factor that fell to zero.
        noise = np.sqrt(counts.mean() / factors)
        viewers, authors = (
            last + noise * self._random.random(last.shape)
            for last in (self.viewers[rows], self.authors[columns])
        )
        viewers, by_factor, _ = non_negative_factorization(
            counts, viewers, authors.T, factors, init="custom", max_iter=rounds, tol=0
        )
        # Only the product of the two sides is determined; this keeps both at one scale.
        lengths = np.linalg.norm(viewers, axis=0), np.linalg.norm(by_factor, axis=1)
        balance = np.sqrt((lengths[1] + noise) / (lengths[0] + noise))
        self.viewers[rows], self.authors[columns] = viewers * balance, by_factor.T / balance
