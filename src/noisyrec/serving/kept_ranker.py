"""The rankers of models that learn only the most frequent items, such as private EASE and iALS."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from .histories import Histories
from .ranker import Ranker, RankerScorer, padded, vector_cosines


@dataclass(frozen=True)
class KeptRanker(Ranker):
    """The kept items rank first, by `kept_scores`, and the others follow by their counts.

    A history without a kept item gets the list by counts.
    """

    counts: np.ndarray
    # Whether the model learnt the item. Those are the ones with the largest counts.
    kept: np.ndarray

    def kept_scores(self, profiles: csr_array) -> np.ndarray:
        """Score the kept items for profiles over the kept items, both in the order of `head`."""
        raise NotImplementedError

    def scores(self, histories: Histories) -> np.ndarray:
        return self._scores(histories.rows, self._by_count, self.head)

    def first_scores(self, histories: Histories, count: int) -> np.ndarray:
        """Score only the first `count` items of `order`."""
        by_count = self._by_count[self.order[:count]]
        return self._scores(histories.rows, by_count, np.arange(len(self.head)))

    def _scores(self, rows: csr_array, by_count: np.ndarray, head: np.ndarray) -> np.ndarray:
        profiles = rows[:, self.head].astype(np.float32, copy=False)
        profiles.data[:] = 1
        known = np.flatnonzero(np.diff(profiles.indptr))
        if not len(known):
            return np.tile(by_count, (rows.shape[0], 1))
        kept = self.kept_scores(profiles[known])
        # The others lie just below the kept items, since a re-ranker scales scores by their range.
        gaps, lowest = np.ones((rows.shape[0], 1)), np.zeros((rows.shape[0], 1))
        gaps[known] = np.maximum(np.ptp(kept, axis=1, keepdims=True) / 100, 1e-6)
        lowest[known] = kept.min(axis=1, keepdims=True)
        scores = gaps * by_count
        scores += lowest
        scores[np.ix_(known, head)] = kept
        return scores

    @cached_property
    def order(self) -> np.ndarray:
        """The items' numbers, from the most frequent down."""
        return np.argsort(-self.counts, kind="stable")

    @cached_property
    def head(self) -> np.ndarray:
        """The kept items' numbers, in that order."""
        return self.order[self.kept[self.order]]

    @cached_property
    def _by_count(self) -> np.ndarray:
        return -(np.argsort(self.order) + 1) / len(self.order)


class KeptScorer(RankerScorer):
    """A scorer that lets a study score only as many of the items as a list can reach."""

    @property
    def item_order(self) -> np.ndarray:
        return self.ranker.order

    @property
    def head_size(self) -> int:
        return len(self.ranker.head)

    def first_scores(self, users: np.ndarray, count: int) -> np.ndarray:
        return self.ranker.first_scores(self.histories[users], count)


@dataclass(frozen=True)
class _VectorRanker(KeptRanker):
    # A row of zeros for an item that is not kept.
    vectors: np.ndarray

    def similarities(self, item: int) -> np.ndarray:
        return vector_cosines(self.vectors, item)

    def with_items(self, n_items: int, features: csr_array) -> Self:
        """Rank the new items last, since these models read no features."""
        return replace(
            self,
            counts=padded(self.counts, n_items, min(self.counts.min(), 0)),
            kept=padded(self.kept, n_items),
            vectors=padded(self.vectors, n_items),
        )

    @cached_property
    def _vectors(self) -> np.ndarray:
        return self.vectors[self.head].astype(np.float64)


@dataclass(frozen=True)
class EaseRanker(_VectorRanker):
    """EASE's weights are `V V'` without its diagonal, each column over 1 minus that cell."""

    def kept_scores(self, profiles: csr_array) -> np.ndarray:
        scores = (profiles @ self._vectors) @ self._vectors.T
        users, items = profiles.nonzero()
        scores[users, items] -= self._diagonal[items]
        return scores / np.maximum(1 - self._diagonal, 1e-6)

    @cached_property
    def _diagonal(self) -> np.ndarray:
        return np.square(self._vectors).sum(axis=1)


@dataclass(frozen=True)
class AlsRanker(_VectorRanker):
    """A user's vector comes from least squares, with the mean eigenvalue of `V'V` as the ridge."""

    confidence: float

    shared = ("confidence",)

    def kept_scores(self, profiles: csr_array) -> np.ndarray:
        users = np.empty((profiles.shape[0], len(self._gram)))
        for user, (start, stop) in enumerate(pairwise(profiles.indptr)):
            own = self._vectors[profiles.indices[start:stop]]
            system = self._gram + (self.confidence - 1) * (own.T @ own)
            users[user] = np.linalg.solve(system, self.confidence * own.sum(axis=0))
        return users @ self._vectors.T

    @cached_property
    def _gram(self) -> np.ndarray:
        gram = self._vectors.T @ self._vectors
        return gram + np.trace(gram) / len(gram) * np.eye(len(gram))
