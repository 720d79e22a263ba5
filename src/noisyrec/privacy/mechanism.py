"""Calling a mechanism, which may be a user's own."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.errors import UserError

Mechanism = Callable[[csr_array, float, np.random.Generator], Any]


def perturbed(
    mechanism: Mechanism, rows: csr_array, epsilon: float, random: np.random.Generator
) -> csr_array:
    """Each cell that the mechanism returns as other than 0 is a row."""
    output = mechanism(rows.copy(), epsilon, random)
    if getattr(output, "shape", None) != rows.shape:
        raise UserError(
            f"the mechanism should return a users x items matrix of shape {rows.shape}, "
            f"not {getattr(output, 'shape', type(output).__name__)}."
        )
    output = csr_array(output)
    output.sum_duplicates()
    output.eliminate_zeros()
    return output.astype(bool).astype(np.float32)
