"""The numba loops behind `CpuKernels`. `portable.py` says what each computes."""

import numpy as np
from numba import float32, uint32
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import ndarray

from noisyrec.kernels.jit import kernel
from noisyrec.kernels.portable import ADAM_EPSILON, BETA1, BETA2, BPR_GAMMA
from noisyrec.kernels.simd import LANES, lane_sum, lanes_at_least, load, multiply_add, store, zeros

Csr = tuple[ndarray, ndarray, ndarray]


@kernel
def _entries(starts: ndarray, row: int) -> range:
    # Unsigned indices spare numba its check for negative ones.
    return range(uint32(starts[row]), uint32(starts[row + 1]))


@kernel
def _dot(left: ndarray, left_row: int, right: ndarray, right_row: int) -> float:
    total = zeros()
    for lane in range(0, left.shape[1], LANES):
        total = multiply_add(load(left, left_row, lane), load(right, right_row, lane), total)
    return lane_sum(total)


@kernel
def _add_row(factor: float, source: ndarray, source_row: int, out: ndarray, row: int) -> None:
    for lane in range(0, out.shape[1], LANES):
        total = multiply_add(factor, load(source, source_row, lane), load(out, row, lane))
        store(out, row, lane, total)


@kernel
def product(
    matrix: Csr, table: ndarray, out: ndarray, offset: int, plus: ndarray, needed: ndarray
) -> None:
    """`table` holds the columns of `out` from `offset` on. An empty `plus` stands for zeros."""
    starts, columns, weights = matrix
    for row in range(len(out)):
        if needed[row]:
            for lane in range(0, table.shape[1], LANES):
                total = load(plus, row, offset + lane) if len(plus) else zeros()
                for entry in _entries(starts, row):
                    total = multiply_add(weights[entry], load(table, columns[entry], lane), total)
                store(out, row, offset + lane, total)


@kernel
def add_transposed_product(matrix: Csr, table: ndarray, out: ndarray) -> None:
    starts, columns, weights = matrix
    for row in range(len(table)):
        for entry in _entries(starts, row):
            if weights[entry] != 0:
                _add_row(weights[entry], table, row, out, columns[entry])


@kernel
def round_trip(matrix: Csr, table: ndarray, out: ndarray) -> None:
    """The middle product, a row per row of `matrix`, never leaves the registers."""
    starts, columns, weights = matrix
    for row in range(len(starts) - 1):
        for lane in range(0, table.shape[1], LANES):
            middle = zeros()
            for entry in _entries(starts, row):
                middle = multiply_add(weights[entry], load(table, columns[entry], lane), middle)
            for entry in _entries(starts, row):
                total = multiply_add(weights[entry], middle, load(out, columns[entry], lane))
                store(out, columns[entry], lane, total)


@kernel
def positives_loss(
    positives: Csr,
    batch: ndarray,
    users: ndarray,
    items: ndarray,
    curvature: float,
    user_gradient: ndarray,
    item_gradient: ndarray,
) -> float:
    starts, columns, _ = positives
    slopes = np.empty(len(items), np.float32)
    loss = 0.0
    for row in range(len(batch)):
        own = columns[starts[batch[row]] : starts[batch[row] + 1]]
        for position in range(len(own)):
            score = _dot(users, row, items, own[position])
            loss += score * (curvature * score - 2)
            slopes[position] = 2 * curvature * score - 2
        for lane in range(0, users.shape[1], LANES):
            user, total = load(users, row, lane), zeros()
            for position in range(len(own)):
                item, slope = own[position], slopes[position]
                total = multiply_add(slope, load(items, item, lane), total)
                pulled = multiply_add(slope, user, load(item_gradient, item, lane))
                store(item_gradient, item, lane, pulled)
            store(user_gradient, row, lane, total)
    return loss


@kernel
def bpr_loss(vectors: ndarray, triples: ndarray, scale: float, gradient: ndarray) -> float:
    size = triples.shape[1]
    loss = 0.0
    for position in range(size):
        user, positive, negative = triples[0, position], triples[1, position], triples[2, position]
        margin = _dot(vectors, user, vectors, positive) - _dot(vectors, user, vectors, negative)
        chance = 1 / (1 + np.exp(-scale * margin))
        loss -= np.log(BPR_GAMMA + chance)
        slope = chance * (chance - 1) / (BPR_GAMMA + chance) * scale / size
        _add_row(slope, vectors, positive, gradient, user)
        _add_row(-slope, vectors, negative, gradient, user)
        _add_row(slope, vectors, user, gradient, positive)
        _add_row(-slope, vectors, user, gradient, negative)
    return loss / size


@kernel
def norm_loss(vectors: ndarray, groups: ndarray, weight: float, gradient: ndarray) -> float:
    loss = 0.0
    for group in groups:
        square = 0.0
        for row in group:
            square += _dot(vectors, row, vectors, row)
        norm = np.sqrt(square)
        loss += weight * norm
        for row in group:
            _add_row(weight / norm, vectors, row, gradient, row)
    return loss


@kernel
def adam(
    values: ndarray, mean: ndarray, square: ndarray, gradient: ndarray, rate: float, step: int
) -> None:
    stride = float32(rate / (1 - BETA1**step))
    unbias = float32(1 / np.sqrt(1 - BETA2**step))
    for index in range(len(values)):
        slope = gradient[index]
        first = mean[index] + float32(1 - BETA1) * (slope - mean[index])
        second = float32(BETA2) * square[index] + float32(1 - BETA2) * slope * slope
        mean[index], square[index] = first, second
        values[index] -= stride * first / (np.sqrt(second) * unbias + float32(ADAM_EPSILON))


@kernel
def top_items(scores: ndarray, masked: Csr, first_user: int, top: ndarray) -> None:
    starts, columns, _ = masked
    n_items, last = scores.shape[1], top.shape[1] - 1
    best = np.empty(last + 1, np.float32)
    for row in range(len(scores)):
        user = first_user + row
        for entry in _entries(starts, user):
            scores[row, columns[entry]] = -np.inf
        # Any full list's worst score is a floor for the true list, and the last one's is tight.
        floor = float32(np.inf)
        for rank in range(last + 1):
            score = scores[row, top[user, rank]]
            floor = (
                min(floor, score) if top[user, rank] >= 0 and score == score else float32(-np.inf)
            )
            best[rank], top[user, rank] = -np.inf, -1
        for lane in range(0, n_items, LANES):
            candidates = lanes_at_least(load(scores, row, lane), floor)
            while candidates:
                item = lane + trailing_zeros(candidates)
                candidates &= candidates - 1
                if item < n_items and scores[row, item] > best[last]:
                    rank = last
                    while rank > 0 and scores[row, item] > best[rank - 1]:
                        best[rank], top[user, rank] = best[rank - 1], top[user, rank - 1]
                        rank -= 1
                    best[rank], top[user, rank] = scores[row, item], item
                    floor = max(floor, best[last])


@kernel
def hits(top: ndarray, relevant: Csr) -> ndarray:
    starts, columns, _ = relevant
    found = np.zeros(len(top), np.int32)
    for user in range(len(top)):
        for rank in range(top.shape[1]):
            item, count = top[user, rank], 0
            for entry in _entries(starts, user):
                count += columns[entry] == item
            found[user] += count
    return found
