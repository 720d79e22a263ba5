"""The inner loops of the neighbourhood models and of FunkSVD. They need no torch.

Indices are unsigned, which spares numba its test for a negative one.
"""

import numpy as np

from noisyrec.kernels.jit import kernel

Array = np.ndarray
# A CSR matrix: where each row starts, and the entries' columns and values.
Sparse = tuple[Array, Array, Array]


# A cosine that should be 0 can come out a little above it.
ROUNDING = 1e-9


@kernel
def similar(
    row: int, rows: Sparse, transposed: Sparse, scales: Array, min_shared: int, scratch: Sparse
) -> Array:
    """Return a key for each other row that shares `min_shared` columns, with a cosine above 0.

    The key's high half is the cosine's bits, inverted, and its low half the row. A positive float
    sorts as its bits do, so ascending keys are the best rows first. `scratch` holds three
    arrays as long as `scales`; the first two are zeros, and are left so.
    """
    starts, columns, values = rows
    other_starts, others, other_values = transposed
    dots, shared, touched = scratch
    found = 0
    for entry in range(starts[row], starts[row + 1]):
        column, value = columns[entry], values[entry]
        for at in range(other_starts[column], other_starts[column + 1]):
            other = others[at]
            if shared[other] == 0:
                touched[found] = other
                found += 1
            shared[other] += 1
            dots[other] += value * other_values[at]
    keys, kept = np.empty(found, np.uint64), 0
    for other in touched[:found]:
        cosine = dots[other] * scales[other] * scales[row]
        if cosine > ROUNDING and shared[other] >= min_shared and other != row:
            falling = np.uint64(0xFFFFFFFF) - np.float32(cosine).view(np.uint32)
            keys[kept] = falling << np.uint64(32) | other
            kept += 1
        dots[other], shared[other] = 0, 0
    return keys[:kept]


@kernel
def sum_best(neighbours: Sparse, rows: Sparse, limit: int, average: bool, out: Array) -> None:
    """Compute `out[r, c]` from the first `limit` of r's `neighbours` whose row has column c.

    It is the sum of their similarities or, with `average`, the mean of their values weighted by
    those. Without any such neighbour it is -inf.
    """
    neighbour_starts, who, similarities = neighbours
    starts, columns, values = rows
    width = out.shape[1]
    taken, weights, weighted = np.empty(width, np.int32), np.empty(width), np.empty(width)
    for row in range(len(out)):
        taken[:], weights[:], weighted[:] = 0, 0, 0
        for place in range(neighbour_starts[row], neighbour_starts[row + 1]):
            neighbour, similarity = who[place], similarities[place]
            for entry in range(starts[neighbour], starts[neighbour + 1]):
                column = columns[entry]
                if taken[column] < limit:
                    taken[column] += 1
                    weights[column] += similarity
                    if average:
                        weighted[column] += similarity * values[entry]
        for column in range(width):
            total = weighted[column] / weights[column] if average else weights[column]
            out[row, column] = total if taken[column] else -np.inf


@kernel
def fit_feature(
    users: Array,
    items: Array,
    targets: Array,
    of_users: Array,
    of_items: Array,
    passes: int,
    rate: float,
    decay: float,
) -> None:
    """Descend on `(target - p q)^2`, row by row. A step first scales p and q by `decay`."""
    for _ in range(passes):
        for row in range(len(targets)):
            user, item = users[row], items[row]
            p, q = of_users[user], of_items[item]
            step = rate * (targets[row] - p * q)
            of_users[user] = decay * p + step * q
            of_items[item] = decay * q + step * p
