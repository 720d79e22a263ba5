"""The inner loop of alternating least squares. It needs no torch."""

import numpy as np

from noisyrec.kernels.jit import inlined, kernel

Array = np.ndarray
# Of the squared residual, relative to the squared solution: as much as float32 resolves.
TOLERANCE = 1e-12


@inlined
def _add_weighted(
    columns: Array, fixed: Array, vector: Array, base: float, slope: float, out: Array
) -> None:
    """Add `(base + slope f . vector) f` for each f of `fixed[columns]`, four at a time."""
    width, whole = len(vector), len(columns) - len(columns) % 4
    for at in range(0, whole, 4):
        a, b, c, d = columns[at], columns[at + 1], columns[at + 2], columns[at + 3]
        p = q = r = s = np.float32(0)
        for k in range(width):
            p += fixed[a, k] * vector[k]
            q += fixed[b, k] * vector[k]
            r += fixed[c, k] * vector[k]
            s += fixed[d, k] * vector[k]
        p, q, r, s = base + slope * p, base + slope * q, base + slope * r, base + slope * s
        for k in range(width):
            out[k] += p * fixed[a, k] + q * fixed[b, k] + r * fixed[c, k] + s * fixed[d, k]
    for at in range(whole, len(columns)):
        a, p = columns[at], np.float32(0)
        for k in range(width):
            p += fixed[a, k] * vector[k]
        p = base + slope * p
        for k in range(width):
            out[k] += p * fixed[a, k]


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
    solution, residual = np.empty(width, np.float32), np.empty(width, np.float32)
    direction, image = np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(len(out)):
        own = columns[starts[row] : starts[row + 1]]
        for k in range(width):
            solution[k] = out[row, k]
            residual[k] = -out[row, k]
        _add_weighted(own, fixed, solution, base, -extra, residual)
        for k in range(width):
            direction[k] = residual[k]
        error = _dot(residual, residual)
        for _ in range(steps):
            if error <= TOLERANCE * _dot(solution, solution) + 1e-30:
                break
            for k in range(width):
                image[k] = direction[k]
            _add_weighted(own, fixed, direction, zero, extra, image)
            step = error / _dot(direction, image)
            for k in range(width):
                solution[k] += step * direction[k]
                residual[k] -= step * image[k]
            error, before = _dot(residual, residual), error
            for k in range(width):
                direction[k] = residual[k] + error / before * direction[k]
        for k in range(width):
            out[row, k] = solution[k]
