"""Sets of (user, item) pairs, as 0/1 CSR matrices with sorted rows."""

import numpy as np
from scipy.sparse import csr_array


def from_pairs(users: np.ndarray, items: np.ndarray, shape: tuple[int, int]) -> csr_array:
    matrix = csr_array((np.ones(len(users), np.float32), (users, items)), shape=shape)
    matrix.data[:] = 1
    return matrix


def pairs(matrix: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Users and items, ordered by user and then by item."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)), matrix.indices


def union(first: csr_array, second: csr_array) -> csr_array:
    return first.maximum(second)


def without(matrix: csr_array, removed: csr_array) -> csr_array:
    return (matrix > removed).astype(np.float32)


def positions(groups: np.ndarray) -> np.ndarray:
    """Each element's position within its group, from 0, given ascending group numbers."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)
