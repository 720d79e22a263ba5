"""Private EASE and iALS as a release stores them. Items that they do not keep rank last."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array


@dataclass(frozen=True)
class KeptRanker:
    """Per item: its released count, whether it is kept, and its vector, which is 0 if it is not."""

    counts: np.ndarray
    kept: np.ndarray
    vectors: np.ndarray

    def scores(self, profiles: csr_array) -> np.ndarray:
        """For each row of the 0/1 matrix. One without a kept item gets the list by counts."""
        scores = np.tile(self.counts.astype(np.float64), (profiles.shape[0], 1))
        over_kept = profiles[:, self.kept]
        for user in np.flatnonzero(np.diff(over_kept.indptr)):
            found = self.kept_scores(over_kept.indices[slice(*over_kept.indptr[user : user + 2])])
            scores[user, self.kept] = found - found.min() + self.counts.max() + 1
        return scores

    def kept_scores(self, history: np.ndarray) -> np.ndarray:
        """Both are over the kept items."""
        raise NotImplementedError

    @cached_property
    def _vectors(self) -> np.ndarray:
        return self.vectors[self.kept].astype(np.float64)


@dataclass(frozen=True)
class EaseRanker(KeptRanker):
    def kept_scores(self, history: np.ndarray) -> np.ndarray:
        return self._vectors @ self._vectors[history].sum(axis=0) / self._divisors

    @cached_property
    def _divisors(self) -> np.ndarray:
        return np.maximum(1 - np.square(self._vectors).sum(axis=1), 1e-6)


@dataclass(frozen=True)
class AlsRanker(KeptRanker):
    confidence: float

    def kept_scores(self, history: np.ndarray) -> np.ndarray:
        own = self._vectors[history]
        system = self._gram + (self.confidence - 1) * own.T @ own
        return self._vectors @ np.linalg.solve(system, self.confidence * own.sum(axis=0))

    @cached_property
    def _gram(self) -> np.ndarray:
        gram = self._vectors.T @ self._vectors
        return gram + np.trace(gram) / len(gram) * np.eye(len(gram))
