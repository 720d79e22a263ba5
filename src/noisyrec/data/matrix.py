"""Sets of (user, item) pairs, as 0/1 CSR matrices with sorted rows."""

import numpy as np
from scipy.sparse import csr_array


def from_pairs(users: np.ndarray, items: np.ndarray, shape: tuple[int, int]) -> csr_array:
    matrix = csr_array((np.ones(len(users), np.float32), (users, items)), shape=shape)
    matrix.data[:] = 1
    return matrix


def pairs(matrix: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return the users and the items, ordered by user and then by item."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)), matrix.indices


def union(first: csr_array, second: csr_array) -> csr_array:
    return first.maximum(second)


def without(matrix: csr_array, removed: csr_array) -> csr_array:
    return (matrix > removed).astype(np.float32)


def resized(matrix: csr_array, shape: tuple[int, int]) -> csr_array:
    """Return the matrix cut or padded to this shape, at its last rows and columns."""
    if matrix.shape != shape:
        matrix = matrix.copy()
        matrix.resize(shape)
    return matrix


def lengths(matrix: csr_array) -> np.ndarray:
    return np.diff(matrix.indptr)


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """Return the same pairs with other values, even where a value is 0."""
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def means_by(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """Return each group's mean, or 0 for a group without values."""
    sizes = np.bincount(groups, minlength=n_groups)
    return np.bincount(groups, values, n_groups) / np.maximum(sizes, 1)


def order_within(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Order by group and then by key, as `lexsort` does but far quicker. Ties fall anyhow."""
    by_key = np.argsort(keys)
    narrow = groups[by_key].astype(np.min_scalar_type(groups.max(initial=0)))
    return by_key[np.argsort(narrow, kind="stable")]


def shuffled_positions(groups: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return each element's position within its group, from 0, in a random order."""
    order = order_within(groups, random.random(len(groups)))
    places = np.empty(len(groups), np.int64)
    places[order] = positions(groups[order])
    return places


def positions(groups: np.ndarray) -> np.ndarray:
    """Return each element's position within its group, from 0, given ascending group numbers."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)
