"""The numba loops behind `CpuKernels`. `portable.py` says what each computes."""

import numpy as np
from numba import float32, uint32
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import ndarray

from noisyrec.kernels.jit import inlined, kernel
from noisyrec.kernels.portable import ADAM_EPSILON, BETA1, BETA2, BPR_GAMMA
from noisyrec.kernels.simd import (
    LANES,
    Block,
    lane_sum,
    lanes_at_least,
    load,
    load_packed,
    multiply_add,
    prefetch,
    store,
    zeros,
)

Csr = tuple[ndarray, ndarray, ndarray]


@inlined
def _entries(starts: ndarray, row: int) -> range:
    # Unsigned indices spare numba its check for negative ones.
    return range(uint32(starts[row]), uint32(starts[row + 1]))


@inlined
def _dot(left: ndarray, left_row: int, right: ndarray, right_row: int) -> float:
    total = zeros()
    for lane in range(0, left.shape[1], LANES):
        total = multiply_add(load(left, left_row, lane), load(right, right_row, lane), total)
    return lane_sum(total)


@inlined
def _difference(table: ndarray, first: int, second: int, lane: int) -> Block:
    return multiply_add(-1, load(table, second, lane), load(table, first, lane))


@inlined
def _add(factor: float, block: Block, out: ndarray, row: int, lane: int) -> None:
    store(out, row, lane, multiply_add(factor, block, load(out, row, lane)))


@inlined
def _add_row(factor: float, source: ndarray, source_row: int, out: ndarray, row: int) -> None:
    for lane in range(0, out.shape[1], LANES):
        _add(factor, load(source, source_row, lane), out, row, lane)


@kernel
def product(
    matrix: Csr, table: ndarray, out: ndarray, offset: int, plus: ndarray, needed: ndarray
) -> None:
    """Multiply by `table`, which holds `out`'s columns from `offset` on. An empty `plus` is 0."""
    starts, columns, weights = matrix
    for row in range(len(out)):
        if needed[row]:
            for lane in range(0, table.shape[1], LANES):
                prefetch(out, row, offset + lane)
                if len(plus):
                    prefetch(plus, row, offset + lane)
                total = zeros()
                if table.shape[1] == LANES:
                    for entry in _entries(starts, row):
                        block = load_packed(table, columns[entry])
                        total = multiply_add(weights[entry], block, total)
                else:
                    for entry in _entries(starts, row):
                        block = load(table, columns[entry], lane)
                        total = multiply_add(weights[entry], block, total)
                if len(plus):
                    total = multiply_add(1, load(plus, row, offset + lane), total)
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
    """Compute `matrix.T @ matrix @ table`, with the middle product kept in the registers."""
    starts, columns, weights = matrix
    for row in range(len(starts) - 1):
        for lane in range(0, table.shape[1], LANES):
            middle = zeros()
            for entry in _entries(starts, row):
                middle = multiply_add(weights[entry], load(table, columns[entry], lane), middle)
            for entry in _entries(starts, row):
                _add(weights[entry], middle, out, columns[entry], lane)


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
                _add(slope, user, item_gradient, item, lane)
            store(user_gradient, row, lane, total)
    return loss


@kernel
def bpr_loss(vectors: ndarray, triples: ndarray, scale: float, gradient: ndarray) -> float:
    size = triples.shape[1]
    loss = 0.0
    for position in range(size):
        user, positive, negative = triples[0, position], triples[1, position], triples[2, position]
        margins = zeros()
        for lane in range(0, vectors.shape[1], LANES):
            for role in range(3):
                coming = triples[role, min(position + 2, size - 1)]
                prefetch(vectors, coming, lane)
                prefetch(gradient, coming, lane)
            difference = _difference(vectors, positive, negative, lane)
            margins = multiply_add(load(vectors, user, lane), difference, margins)
        chance = 1 / (1 + np.exp(-scale * lane_sum(margins)))
        loss -= np.log(BPR_GAMMA + chance)
        slope = chance * (chance - 1) / (BPR_GAMMA + chance) * scale / size
        for lane in range(0, vectors.shape[1], LANES):
            _add(slope, _difference(vectors, positive, negative, lane), gradient, user, lane)
            _add(slope, load(vectors, user, lane), gradient, positive, lane)
            _add(-slope, load(vectors, user, lane), gradient, negative, lane)
    return loss / size


@kernel
def norm_loss(vectors: ndarray, groups: ndarray, weight: float, gradient: ndarray) -> float:
    # Each pass visits a row once and in order, however often the groups name it.
    counts = np.zeros((len(vectors), len(groups)), np.int32)
    named = np.zeros(len(vectors), np.bool_)
    for group in range(len(groups)):
        for row in groups[group]:
            counts[row, group] += 1
            named[row] = True
    rows = np.flatnonzero(named)
    squares = np.zeros(len(groups))
    for row in rows:
        square = _dot(vectors, row, vectors, row)
        for group in range(len(groups)):
            squares[group] += counts[row, group] * square
    pulls = weight / np.sqrt(squares)
    for row in rows:
        pull = 0.0
        for group in range(len(groups)):
            pull += counts[row, group] * pulls[group]
        _add_row(pull, vectors, row, gradient, row)
    return weight * np.sqrt(squares).sum()


@kernel
def clear_rows(table: ndarray, rows: ndarray) -> None:
    named = np.zeros(len(table), np.bool_)
    for row in rows:  # An index by array would take seconds to compile.
        named[row] = True
    for row in np.flatnonzero(named):
        for lane in range(0, table.shape[1], LANES):
            store(table, row, lane, zeros())


@kernel
def pack(table: ndarray, offset: int, panel: ndarray) -> None:
    for row in range(len(table)):
        prefetch(table, min(row + 16, len(table) - 1), offset)
        store(panel, row, 0, load(table, row, offset))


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
