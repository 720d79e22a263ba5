"""Cosine neighbours of a matrix's rows, and scores from the best of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.cost import Cost, DataSize
from noisyrec.data.matrix import pairs
from noisyrec.kernels.classic import ROUNDING, Sparse, similar, sum_best
from noisyrec.models.contract import Model


def _sparse(matrix: csr_array) -> Sparse:
    starts, columns = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
    return starts, columns, matrix.data.astype(np.float64)


class Neighbourhood(Model):
    """Is the base of the neighbourhood models, whose work lies in scoring and not in training."""

    deterministic = scores_new_users = True
    # Whether the neighbours' votes are averaged, or summed.
    _averages = False

    @classmethod
    def scoring_cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        similarities = min(size.items**2, 20 * size.rows)
        return Cost(1000 + similarities * 1e-5, size.test_users * size.rows * 1.6e-8)


class Cosines:
    """Finds the rows that have a cosine above 0 with a row.

    A stored entry of 0 still counts as a column that two rows share.
    """

    def __init__(self, vectors: csr_array, min_shared: int = 1, most: int | None = None) -> None:
        self._rows, self._transposed = _sparse(vectors), _sparse(vectors.T.tocsr())
        norms = np.sqrt(np.bincount(pairs(vectors)[0], self._rows[2] ** 2, vectors.shape[0]))
        self._scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > ROUNDING)
        self._min_shared, self._most = min_shared, most

    def neighbours(self, rows: np.ndarray) -> Sparse:
        """Return each row's `most` similar other rows, best first, and ties by number."""
        scratch = [np.zeros(len(self._scales), kind) for kind in (float, np.int32, np.uint32)]
        given = (self._rows, self._transposed, self._scales, self._min_shared, tuple(scratch))
        lists = [np.sort(similar(row, *given))[: self._most].copy() for row in rows]
        keys = np.concatenate(lists)
        similarities = (~(keys >> np.uint64(32)).astype(np.uint32)).view(np.float32)
        starts = np.cumsum([0, *map(len, lists)]).astype(np.uint64)
        return starts, keys.astype(np.uint32), similarities


class Voters:
    """Scores each column by the votes of the neighbours whose rows have it."""

    def __init__(self, rows: csr_array, limit: int, average: bool) -> None:
        self._rows, self._limit, self._average = _sparse(rows), limit, average

    def score(self, neighbours: Sparse, out: np.ndarray) -> None:
        sum_best(neighbours, self._rows, self._limit, self._average, out)
