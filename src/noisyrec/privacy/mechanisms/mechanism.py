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
    """Declare, as a decorator, what is known of a mechanism before it runs.

    Args:
        proven: It is proven to be epsilon-DP for one interaction. This counts only for ours.
        analytic: A function of epsilon, a profile's size and the catalogue's size. It returns the
            epsilon that one item's presence reveals, which is shown beside the audited one.
        fake_share: A function of epsilon. It returns the share of the empty cells that become
            rows, if that does not depend on the data.
        cost: A function of the data's size and epsilon. It returns the `Cost` of one run.
        fakes_count_in_validation: A fake row that happens to be a validation row is not masked, so
            it can be a hit. This is RecBole's rule, which `one-bit` follows. With many fakes, it
            rewards a model for repeating the noise.

    Example:
        >>> @Traits(fakes_count_in_validation=True)
        ... def keep_all(rows, epsilon, random):
        ...     return rows
        >>> Traits.of(keep_all).fakes_count_in_validation
        True
    """

    proven: bool = False
    analytic: Callable[[float, int, int], float] | None = None
    fake_share: Callable[[float], float] = lambda epsilon: 0.0
    cost: Callable[[DataSize, float], Cost] = lambda size, epsilon: Cost()
    fakes_count_in_validation: bool = False

    def __call__(self, mechanism: Declared) -> Declared:
        vars(mechanism)["noisyrec_traits"] = self
        return mechanism

    @classmethod
    def of(cls, mechanism: Mechanism) -> "Traits":
        """Return what a mechanism has declared, or the defaults."""
        return getattr(mechanism, "noisyrec_traits", cls())


def perturbed(
    mechanism: Mechanism, rows: csr_array, epsilon: float, random: np.random.Generator
) -> csr_array:
    """Run a mechanism, and take each cell of its output that is not 0 for a row."""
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
