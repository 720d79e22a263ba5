"""Counting the users whom each two items share. It needs no torch."""

import numpy as np
from scipy.sparse import csr_array

from noisyrec.kernels.jit import kernel

Array = np.ndarray


def upper_gram(rows: csr_array, weights: Array) -> Array:
    """Return the upper triangle of `X' diag(weights) X` for 0/1 rows, with 0 below it."""
    rows = rows.sorted_indices()
    # For each item, where its entries lie among the users' rows.
    places = csr_array((np.arange(rows.nnz), rows.indices, rows.indptr), shape=rows.shape).tocsc()
    total = np.zeros((rows.shape[1],) * 2, weights.dtype)
    ends, items = rows.indptr[1:].astype(np.uint64), rows.indices.astype(np.uint32)
    starts, users = places.indptr.astype(np.int64), places.indices.astype(np.uint32)
    _add_later_items(starts, users, places.data.view(np.uint64), ends, items, weights, total)
    return total


@kernel
def _add_later_items(
    starts: Array,
    users: Array,
    places: Array,
    ends: Array,
    items: Array,
    weights: Array,
    out: Array,
) -> None:
    """Add up the cells an item at a time, so that the row which is summed stays in the cache."""
    for item in range(len(out)):
        row = out[item]
        for at in range(starts[item], starts[item + 1]):
            weight = weights[users[at]]
            for later in range(places[at], ends[users[at]]):
                row[items[later]] += weight
