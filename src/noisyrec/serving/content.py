"""Ranking items by how much their public features are like those of a history."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from .histories import Histories
from .ranker import BLOCK_CELLS, Ranker


class FeatureIndex:
    """An items x features matrix with rows of norm 1 or 0, arranged to be compared quickly."""

    def __init__(self, features: csr_array) -> None:
        self.features = features

    def cosines(self, rows: csr_array) -> np.ndarray:
        """Return the cosine between each item's features and each user's weighted sum of them."""
        found = np.empty(rows.shape, np.float32)
        size = max(1, BLOCK_CELLS // max(self.features.shape[1], 1))
        for start in range(0, len(found), size):
            block = rows if len(found) <= size else rows[start : start + size]
            sums = (block @ self.features).toarray(order="F").T
            sums /= np.maximum(np.sqrt(np.einsum("ij,ij->j", sums, sums)), 1e-12)
            found[start : start + size] = self.products(sums).T
        return found

    def similarities(self, item: int) -> np.ndarray:
        """Return the cosine between each item's features and those of `item`."""
        return self.products(self.features[[item]].toarray().T)[:, 0]

    def products(self, sums: np.ndarray) -> np.ndarray:
        """Multiply the items' features by `sums`, which has a column for each user."""
        # One history has few of the features, and the items that lack those need no look.
        if sums.shape[1] == 1:
            had = np.flatnonzero(sums[:, 0] != 0)
            starts = self._by_feature.indptr
            if (starts[had + 1] - starts[had]).sum() < 0.7 * self.features.nnz:
                return self._by_feature[had].T @ sums[had]
        return self.features @ sums

    @cached_property
    def _by_feature(self) -> csr_array:
        return self.features.T.tocsr()


@dataclass(frozen=True)
class ContentRanker(Ranker):
    """An item scores the cosine between its features and the sum of those of the history."""

    features: csr_array

    def scores(self, histories: Histories) -> np.ndarray:
        return self._index.cosines(histories.rows)

    def similarities(self, item: int) -> np.ndarray:
        return self._index.similarities(item)

    def with_items(self, n_items: int, features: csr_array) -> Self:
        return replace(self, features=features)

    @cached_property
    def _index(self) -> FeatureIndex:
        return FeatureIndex(self.features)
