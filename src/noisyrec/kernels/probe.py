"""One small kernel with everything that `loops.py` takes from numba's internals."""

import numpy as np
from numba import float32
from numba.cpython.unsafe.numbers import trailing_zeros

from noisyrec.kernels import simd
from noisyrec.kernels.jit import inlined, kernel


def check_compiler() -> None:
    """Raise an error if numba cannot compile the test kernel, or computes it wrongly."""
    panel = np.arange(2 * simd.LANES, dtype=np.float32).reshape(2, -1)
    short = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
    found = _use_everything(panel, short), short.tolist()
    if found != ((4 * 32 + 5 * 34 + 6 * 36, 2), [[64, 68, 72], [4, 5, 6]]):
        raise ArithmeticError(f"a test kernel gave {found}")


@inlined
def _doubled(block: simd.Block) -> simd.Block:
    return simd.multiply_add(float32(2), block, simd.zeros())


@kernel
def _use_everything(panel: np.ndarray, short: np.ndarray) -> tuple[float, int]:
    total = simd.zeros()
    for row in range(len(panel)):
        simd.prefetch(panel, row, 0)
        total = simd.multiply_add(float32(1), simd.load_packed(panel, row), total)
    simd.store(short, 0, 0, _doubled(total))
    dot = simd.lane_sum(simd.multiply_add(simd.load(short, 1, 0), total, simd.zeros()))
    return dot, trailing_zeros(simd.lanes_at_least(total, float32(36)))
