"""The contract of a mechanism on rows, ours or a user's: `f(rows, epsilon, random, ...)`.

Further parameters come from the config. One that is called `groups` and has no default is given
each user's value of the attribute that the parameter `attribute` names.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array

from noisyrec.cost import Cost, DataSize
from noisyrec.data.matrix import with_values
from noisyrec.errors import UserError

Mechanism = Callable[..., Any]
Declared = TypeVar("Declared", bound=Mechanism)


@dataclass(frozen=True)
class Traits:
    """What is known of a mechanism before it runs. As a decorator, it stands beside it."""

    # It is proven to be epsilon-DP for one interaction.
    proven: bool = False
    # f(epsilon, profile size, catalogue size): the loss that one item's presence reveals.
    analytic: Callable[[float, int, int], float] | None = None
    # f(epsilon): the share of the empty cells that become rows, if it does not follow the data.
    fake_share: Callable[[float], float] = lambda epsilon: 0.0
    cost: Callable[[DataSize, float], Cost] = lambda size, epsilon: Cost()
    # RecBole's rule: a fake row that is a validation row can be a hit. With many fakes, that
    # rewards a model for repeating the noise.
    spares_validation_rows: bool = False

    def __call__(self, mechanism: Declared) -> Declared:
        vars(mechanism)["noisyrec_traits"] = self
        return mechanism

    @classmethod
    def of(cls, mechanism: Mechanism) -> "Traits":
        return getattr(mechanism, "noisyrec_traits", cls())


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
    if not output.data.all():
        output.eliminate_zeros()
    if not np.isfinite(output.data).all():
        raise UserError("the mechanism returned NaN or infinity. Return 1 for a row, and else 0.")
    if rows.nnz < output.nnz == rows.shape[0] * rows.shape[1]:
        raise UserError(
            "the mechanism made every cell a row, since each that is not 0 counts as one. "
            "Turn noisy values into rows, as in `noisy > 0.5`."
        )
    return with_values(output, np.ones(output.nnz, np.float32))
