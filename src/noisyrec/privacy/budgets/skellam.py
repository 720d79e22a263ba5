"""Simulating the arithmetic of secure aggregation, with each user's share of the noise.

A user adds the difference of two Poisson draws to their part. Those add up to the difference of
two Poisson draws again, so one for the total is exact (Agarwal, Kairouz and Liu 2021).

This Skellam noise is accounted for in Rényi DP (Mironov 2017). A curve has the divergence at each
of some orders above 1, and the curves of several releases add up.
"""

import math
from typing import Any

import numpy as np

from noisyrec.errors import UserError
from noisyrec.privacy.budgets.accounting import Steps, largest
from noisyrec.privacy.budgets.budget import IntegerBudget
from noisyrec.privacy.guarantees.risk import FALSE_ALARMS

DEFAULT_HONEST = 0.5
# Of a release, in integers. The accountant's second term is taken at this.
LEAST_SENSITIVITY = 256
# The modulus leaves room for so many deviations of noise.
DEVIATIONS = 10
ORDERS = np.unique(np.ceil(1 + np.geomspace(1e-3, 1e7, 4_000)))


def skellam_curve(mu: float) -> np.ndarray:
    """Return the divergence of all releases together, at each of the whole `ORDERS` a.

    One release with the variance v has a divergence of at most
    `a D2^2 / (2 v) + ((2 a - 1) D2^2 + 6 D1) / (4 v^2)`, and integers have `D1 <= D2^2`. With
    `v = D2^2 / (share mu^2)` and shares that add up to 1, all releases together have this.
    """
    return ORDERS * mu**2 / 2 + (2 * ORDERS + 5) * mu**4 / (4 * LEAST_SENSITIVITY**2)


def _max_tpr_of(curve: np.ndarray) -> float:
    """Bound the members that an attacker finds: a test's outcome diverges less than its input."""

    def divergence(first: float, second: float) -> np.ndarray:
        yes = ORDERS * math.log(first) + (1 - ORDERS) * math.log(second)
        no = ORDERS * math.log1p(-first) + (1 - ORDERS) * math.log1p(-second)
        return np.logaddexp(yes, no) / (ORDERS - 1)

    low, high = FALSE_ALARMS, 1.0
    for _ in range(30):
        middle = (low + high) / 2
        needed = np.maximum(divergence(middle, FALSE_ALARMS), divergence(FALSE_ALARMS, middle))
        low, high = (middle, high) if (needed <= curve).all() else (low, middle)
    return high


def centred(remainders: np.ndarray, bits: int) -> np.ndarray:
    """Return the numbers around 0 that are the same modulo `2^bits`."""
    half = 1 << (bits - 1)
    return (remainders + half) % (2 * half) - half


class SkellamBudget(IntegerBudget):
    """A budget in which the noise of the `honest` share of the users alone gives the guarantee."""

    scale, most_noise = 2**12, 2**27

    def __init__(self, *arguments: Any, users: int, honest: float = DEFAULT_HONEST) -> None:
        super().__init__(*arguments)
        self._users, self.honest = users, honest
        # Of each round: its cells, and the bits of each.
        self.uploads: list[tuple[int, int]] = []

    def epsilon_at(self, mu: float, steps: Steps | None = None) -> float:
        """Turn the curve into an epsilon (Canonne, Kamath and Steinke 2020, Proposition 12)."""
        slack = np.log1p(-1 / ORDERS) - (math.log(self.delta) + np.log(ORDERS)) / (ORDERS - 1)
        return max(float((skellam_curve(mu) + slack).min()), 0.0) if mu else 0.0

    def _whole_mu(self) -> float:
        return largest(self.epsilon_at, self.epsilon, 1.0, 1e-10) * (1 - 1e-9)

    def _max_tpr(self, epsilon: float) -> float:
        return _max_tpr_of(skellam_curve(self._mu))

    def noise(self, share: float = 1.0) -> float:
        return super().noise(share) / math.sqrt(self.honest)

    def spending_record(self) -> dict[str, Any]:
        return super().spending_record() | {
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
