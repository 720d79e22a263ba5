"""Rényi DP (Mironov 2017), in which noise on integers is accounted for. A curve has the
divergence at each of some orders above 1, and the curves of several releases add up."""

import math

import numpy as np

from noisyrec.privacy.guarantees.risk import FALSE_ALARMS

ORDERS = 1 + np.geomspace(1e-3, 1e7, 4_000)
WHOLE_ORDERS = np.unique(np.ceil(ORDERS))


def epsilon_of(orders: np.ndarray, curve: np.ndarray, delta: float) -> float:
    """Canonne, Kamath and Steinke 2020, Proposition 12."""
    each = curve + np.log1p(-1 / orders) - (math.log(delta) + np.log(orders)) / (orders - 1)
    return max(float(each.min()), 0.0) if curve.any() else 0.0


def zcdp_epsilon(rho: float, delta: float) -> float:
    """For rho-zCDP (Bun and Steinke 2016), whose curve is `rho` times the order."""
    return epsilon_of(ORDERS, rho * ORDERS, delta)


def max_tpr_of(orders: np.ndarray, curve: np.ndarray) -> float:
    """The most members that an attacker finds: a test's outcome diverges no more than its input."""

    def divergence(first: float, second: float) -> np.ndarray:
        yes = orders * math.log(first) + (1 - orders) * math.log(second)
        no = orders * math.log1p(-first) + (1 - orders) * math.log1p(-second)
        return np.logaddexp(yes, no) / (orders - 1)

    low, high = FALSE_ALARMS, 1.0
    for _ in range(30):
        middle = (low + high) / 2
        needed = np.maximum(divergence(middle, FALSE_ALARMS), divergence(FALSE_ALARMS, middle))
        low, high = (middle, high) if (needed <= curve).all() else (low, middle)
    return high
