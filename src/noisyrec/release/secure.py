"""Noise for a release: OpenDP's exact discrete Gaussian, from a secure source. No seed exists."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from noisyrec.parallel import spans
from noisyrec.privacy.budgets import renyi
from noisyrec.privacy.budgets.accounting import largest
from noisyrec.privacy.budgets.budget import USER
from noisyrec.privacy.budgets.integer_budget import IntegerBudget

CELLS_AT_ONCE = 20_000
# f(cells that are done, cells of this sum)
Progress = Callable[[int, int], None]


@cache
def rho_for(epsilon: float, delta: float) -> float:
    """The largest rho of zCDP that is (epsilon, delta)-DP."""
    return largest(lambda rho: renyi.zcdp_epsilon(rho, delta), epsilon, 0.1, 1e-10)


class SecureBudget(IntegerBudget):
    """For a whole user. It takes a `part` of the rho that (epsilon, delta) allows.

    The discrete Gaussian has the zCDP of the continuous one (Canonne, Kamath and Steinke 2020).
    """

    scale, orders, most_noise = 2**20, renyi.ORDERS, 2**50

    def __init__(
        self,
        epsilon: float,
        delta: float,
        part: float = 1.0,
        users: int | None = None,
        progress: Progress = lambda done, cells: None,
    ) -> None:
        self._part, self._progress = part, progress
        # It draws nothing from this generator.
        super().__init__(epsilon, delta, USER, np.random.default_rng(), users)
        # What OpenDP itself charges for all that was released.
        self.charged_rho = 0.0

    def curve(self, mu: float) -> np.ndarray:
        return self.orders * mu**2 / 2

    def _whole_mu(self) -> float:
        return math.sqrt(2 * self._part * rho_for(self.epsilon, self.delta))

    def _with_noise(self, total: np.ndarray, sensitivity: float, deviation: float) -> np.ndarray:
        dp = _opendp()
        integers = dp.vector_domain(dp.atom_domain(T="i64"))
        gaussian = dp.m.make_gaussian(integers, dp.l2_distance(T="f64"), deviation)
        self.charged_rho += gaussian.map(float(sensitivity))
        # Each cell has noise of its own, so drawing it in pieces changes nothing.
        cells = total.ravel()
        noised = np.empty_like(cells)
        for piece in spans(len(cells), CELLS_AT_ONCE):
            noised[piece] = gaussian(cells[piece].tolist())
            self._progress(piece.stop, len(cells))
        return noised.reshape(total.shape)


def _opendp() -> Any:
    import opendp.prelude as dp  # Slow to import, and the ledger needs only this file's rho.

    dp.enable_features("contrib")
    return dp
