"""The arithmetic of secure aggregation, with each user's share of the noise.

A user adds the difference of two Poisson draws to their part. Those add up to the difference of
two Poisson draws again, so one for the total is exact (Agarwal, Kairouz and Liu 2021).
"""

import math
from typing import Any

import numpy as np

from noisyrec.errors import UserError
from noisyrec.privacy.budgets import renyi
from noisyrec.privacy.budgets.integer_budget import IntegerBudget

DEFAULT_HONEST = 0.5
# Of a release, in integers. The accountant's second term is taken at this.
LEAST_SENSITIVITY = 256
# The modulus leaves room for so many deviations of noise.
DEVIATIONS = 10


def skellam_curve(mu: float) -> np.ndarray:
    """At the whole orders a. A release with the variance v has a divergence of at most

    `a D2^2 / (2 v) + ((2 a - 1) D2^2 + 6 D1) / (4 v^2)`, and integers have `D1 <= D2^2`. With
    `v = D2^2 / (share mu^2)` and shares that add up to 1, all releases together have this.
    """
    orders = renyi.WHOLE_ORDERS
    return orders * mu**2 / 2 + (2 * orders + 5) * mu**4 / (4 * LEAST_SENSITIVITY**2)


def centred(remainders: np.ndarray, bits: int) -> np.ndarray:
    """Return the numbers around 0 that are the same modulo `2^bits`."""
    half = 1 << (bits - 1)
    return (remainders + half) % (2 * half) - half


class SkellamBudget(IntegerBudget):
    """The noise of the `honest` share of the users alone gives the guarantee."""

    scale, orders, most_noise = 2**12, renyi.WHOLE_ORDERS, 2**27

    def __init__(self, *arguments: Any, users: int, honest: float = DEFAULT_HONEST) -> None:
        super().__init__(*arguments)
        self._users, self.honest = users, honest
        # Of each round: its cells, and the bits of each.
        self.uploads: list[tuple[int, int]] = []

    def curve(self, mu: float) -> np.ndarray:
        return skellam_curve(mu)

    def noise(self, share: float = 1.0) -> float:
        return super().noise(share) / math.sqrt(self.honest)

    def account(self) -> dict[str, Any]:
        return super().account() | {
            "honest": self.honest,
            "upload_bytes": sum(math.ceil(cells * bits / 8) for cells, bits in self.uploads),
            "rounds": len(self.uploads),
            "bits": max((bits for _, bits in self.uploads), default=0),
            "epsilon_at_half_honest": self.epsilon_at(self._mu * math.sqrt(2)),
            "epsilon_at_tenth_honest": self.epsilon_at(self._mu * math.sqrt(10)),
        }

    def _with_noise(self, total: np.ndarray, sensitivity: float, deviation: float) -> np.ndarray:
        if sensitivity < LEAST_SENSITIVITY:
            least = LEAST_SENSITIVITY / self.scale
            raise UserError(f"a sensitivity should be at least {least:g} here. Scale the sum up.")
        assert self._users
        variance = deviation**2 / self.honest
        # From public numbers: no user moves a cell by more than the sensitivity.
        reach = self._users * sensitivity + DEVIATIONS * math.sqrt(variance)
        bits = 1 + math.ceil(math.log2(reach + 1))
        self.uploads.append((total.size, bits))
        up, down = self._random.poisson(variance / 2, (2, *total.shape))
        return centred(total + up - down, bits)
