"""The inner loop of alternating least squares. It needs no torch."""

import numpy as np

from noisyrec.kernels.jit import inlined, kernel
from noisyrec.kernels.simd import LANES, lane_sum, load, multiply_add, prefetch, store, zeros

Array = np.ndarray
# Of the squared residual, relative to the squared solution: as much as float32 resolves.
TOLERANCE = 1e-12
# The vectors lie at random places in memory, so each is asked for this many rows before its use.
AHEAD = 12


@inlined
def _add_in_registers(
    columns: Array, fixed: Array, vector: Array, base: float, slope: float, out: Array
) -> None:
    """Do what `_add_weighted` does, for the usual widths and without leaving the registers."""
    front, back = load(vector, 0, 0), load(vector, 0, LANES)
    front_sum, back_sum = load(out, 0, 0), load(out, 0, LANES)
    for at in range(len(columns)):
        row, ahead = np.int64(columns[at]), np.int64(columns[min(at + AHEAD, len(columns) - 1)])
        prefetch(fixed, ahead, 0)
        prefetch(fixed, ahead, LANES)
        first, second = load(fixed, row, 0), load(fixed, row, LANES)
        products = multiply_add(first, front, multiply_add(second, back, zeros()))
        weight = base + slope * lane_sum(products)
        front_sum = multiply_add(weight, first, front_sum)
        back_sum = multiply_add(weight, second, back_sum)
    store(out, 0, 0, front_sum)
    store(out, 0, LANES, back_sum)


@inlined
def _add_weighted(
    columns: Array, fixed: Array, vector: Array, base: float, slope: float, out: Array
) -> None:
    """Add `(base + slope f . vector) f` for each f of `fixed[columns]`. Both vectors are 1 x n."""
    width = fixed.shape[1]
    if width <= 2 * LANES:
        _add_in_registers(columns, fixed, vector, base, slope, out)
        return
    for at in range(len(columns)):
        row, ahead = np.int64(columns[at]), np.int64(columns[min(at + AHEAD, len(columns) - 1)])
        products = zeros()
        for lane in range(0, width, LANES):
            prefetch(fixed, ahead, lane)
            products = multiply_add(load(fixed, row, lane), load(vector, 0, lane), products)
        weight = base + slope * lane_sum(products)
        for lane in range(0, width, LANES):
            store(out, 0, lane, multiply_add(weight, load(fixed, row, lane), load(out, 0, lane)))


@inlined
def _dot(first: Array, second: Array) -> np.float32:
    total = np.float32(0)
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@kernel
def conjugate_gradients(
    starts: Array, columns: Array, fixed: Array, confidence: float, steps: int, out: Array
) -> None:
    """Move each `out[row]` toward the y of `(I + (confidence - 1) F'F) y = confidence F'1`.

    F holds the rows of `fixed` that the row's `columns` name.
    """
    width = out.shape[1]
    base, extra, zero = np.float32(confidence), np.float32(confidence - 1), np.float32(0)
    work = np.empty((4, width), np.float32)
    solution, residual, direction, image = work[0], work[1], work[2], work[3]
    for row in range(len(out)):
        own = columns[starts[row] : starts[row + 1]]
        for k in range(width):
            solution[k] = out[row, k]
            residual[k] = -out[row, k]
        _add_weighted(own, fixed, work[0:1], base, -extra, work[1:2])
        for k in range(width):
            direction[k] = residual[k]
        error = _dot(residual, residual)
        for _ in range(steps):
            if error <= TOLERANCE * _dot(solution, solution) + 1e-30:
                break
            for k in range(width):
                image[k] = direction[k]
            _add_weighted(own, fixed, work[2:3], zero, extra, work[3:4])
            step = error / _dot(direction, image)
            for k in range(width):
                solution[k] += step * direction[k]
                residual[k] -= step * image[k]
            error, before = _dot(residual, residual), error
            for k in range(width):
                direction[k] = residual[k] + error / before * direction[k]
        for k in range(width):
            out[row, k] = solution[k]
