"""Cosine neighbours of a matrix's rows, and scores from the best of them."""

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import pairs
from noisyrec.kernels.classic import Sparse, overlaps, sum_best

# A cosine that should be 0 can come out a little above it.
ROUNDING = 1e-9


def _sparse(matrix: csr_array) -> Sparse:
    starts, columns = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
    return starts, columns, matrix.data.astype(np.float64)


class Cosines:
    """Only similarities above 0 count. An entry of 0 is still a column that two rows share."""

    def __init__(self, vectors: csr_array, min_shared: int = 1, most: int | None = None) -> None:
        self._rows, self._transposed = _sparse(vectors), _sparse(vectors.T.tocsr())
        norms = np.sqrt(np.bincount(pairs(vectors)[0], self._rows[2] ** 2, vectors.shape[0]))
        self._scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > ROUNDING)
        self._min_shared, self._most = min_shared, most

    def neighbours(self, rows: np.ndarray) -> Sparse:
        """The `most` similar other rows of each, best first. Ties go to the lower number."""
        size = len(self._scales)
        dots, shared, touched = np.zeros(size), np.zeros(size, np.int32), np.empty(size, np.int64)
        lists = []
        for row in rows:
            found = touched[: overlaps(row, self._rows, self._transposed, dots, shared, touched)]
            cosines = dots[found] * self._scales[found] * self._scales[row]
            kept = (cosines > ROUNDING) & (shared[found] >= self._min_shared) & (found != row)
            dots[found], shared[found] = 0, 0
            # A positive float sorts as its bits do, so one sort of plain integers orders both.
            falling = ~cosines[kept].astype(np.float32).view(np.uint32)
            keys = falling.astype(np.uint64) << np.uint64(32) | found[kept].astype(np.uint64)
            lists.append(np.sort(keys)[: self._most].copy())
        keys = np.concatenate(lists)
        similarities = (~(keys >> np.uint64(32)).astype(np.uint32)).view(np.float32)
        starts = np.cumsum([0, *map(len, lists)]).astype(np.uint64)
        return starts, keys.astype(np.uint32), similarities


class Voters:
    """The rows that neighbours stand for: a column is scored by those that have it."""

    def __init__(self, rows: csr_array, limit: int, average: bool) -> None:
        self._rows, self._limit, self._average = _sparse(rows), limit, average

    def score(self, neighbours: Sparse, out: np.ndarray) -> None:
        sum_best(neighbours, self._rows, self._limit, self._average, out)
