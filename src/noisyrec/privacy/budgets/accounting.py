"""Working out the epsilon of some noise, and the noise for some epsilon.

Gaussian releases compose exactly, into one with `mu^2 = sum (sensitivity / sigma)^2` (Dong et al.
2022). Poisson-sampled steps go to Opacus's PRV accountant (Gopi et al. 2021).
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from scipy.special import log_ndtr, ndtr

# The PRV accountant's grid outgrows the memory, or its exponentials overflow, beyond these.
PRV_FROM, PRV_TO = 0.05, 100
PRV_MIN_DELTA = 1e-11


@dataclass(frozen=True)
class Steps:
    """A series of `count` Gaussian releases, each of a sum over a Poisson sample of the users."""

    rate: float
    count: int
    # The noise's standard deviation over the sensitivity.
    multiplier: float


def gaussian_delta(mu: float, epsilon: float) -> float:
    """Return the delta that Gaussian DP has at this epsilon (Balle and Wang 2018, Theorem 8)."""
    return ndtr(mu / 2 - epsilon / mu) - math.exp(epsilon + log_ndtr(-mu / 2 - epsilon / mu))


def gaussian_epsilon(mu: float, delta: float) -> float:
    """Return the epsilon that Gaussian DP has at this delta."""
    from scipy.optimize import brentq  # Slow to import, and planning imports this module.

    if mu > 1e6:
        # Here the tail bound is as good, and the formula drowns in rounding.
        return mu * (mu / 2 + math.sqrt(-2 * math.log(delta)))
    if mu == 0 or gaussian_delta(mu, 0) <= delta:
        return 0.0
    high = mu * (mu / 2 + math.sqrt(-2 * math.log(delta)))
    return brentq(lambda epsilon: gaussian_delta(mu, epsilon) - delta, 0, high, xtol=1e-300)


@cache
def gaussian_mu(epsilon: float, delta: float) -> float:
    """Return the largest mu that (epsilon, delta) allows, less a hair for rounding."""
    return largest(lambda mu: gaussian_epsilon(mu, delta), epsilon, 1.0, 1e-10) * (1 - 1e-9)


@cache
def epsilon_of(mu: float, steps: Steps | None, delta: float, scale: float) -> float:
    """Bound the epsilon of the Gaussian releases and the sampled steps together.

    With steps, it is within about 0.5% of `scale`, which is the budget's epsilon.
    """
    if steps is None:
        return gaussian_epsilon(mu, delta)
    # Sampling only helps, so this holds too.
    unsampled = gaussian_epsilon(math.hypot(mu, math.sqrt(steps.count) / steps.multiplier), delta)
    in_range = PRV_FROM <= scale <= PRV_TO and delta >= PRV_MIN_DELTA and steps.rate < 1
    if not in_range or steps.multiplier < 0.15 or mu > 15 or math.isinf(steps.multiplier):
        return unsampled
    from opacus.accountants import PRVAccountant  # type: ignore[import-untyped]

    accountant = PRVAccountant()
    accountant.history = [(steps.multiplier, steps.rate, steps.count)]
    if mu:
        accountant.history.append((1 / mu, 1.0, 1))
    with warnings.catch_warnings():
        # It takes log(1 - rate), and sizes its grid by a loose Renyi bound.
        warnings.simplefilter("ignore")
        try:
            sampled = float(accountant.get_epsilon(delta, eps_error=min(scale / 200, 0.1)))
        except (RuntimeError, ValueError):  # It says that its floats cannot resolve this delta.
            return unsampled
    return sampled if 0 <= sampled < unsampled else unsampled


@cache
def step_multiplier(mu: float, rate: float, count: int, epsilon: float, delta: float) -> float:
    """Find the least noise, within 0.2%, at which the steps fit beside releases of `mu`."""

    def spent(strength: float) -> float:
        return epsilon_of(mu, Steps(rate, count, 1 / strength), delta, epsilon)

    left = math.sqrt(gaussian_mu(epsilon, delta) ** 2 - mu**2)
    # The central limit of sampled steps (Bu et al. 2020) is a close first guess.
    guess = math.sqrt(math.log1p(left**2 / (rate**2 * count)))
    return 1 / largest(spent, epsilon, guess, 2e-3)


def largest(rising: Callable[[float], float], limit: float, guess: float, error: float) -> float:
    """Find the largest x with `rising(x) <= limit`, erring only downward, by the part `error`."""
    low, high, factor = guess, guess, 1.03
    while rising(low) > limit:
        low, high, factor = low / factor, low, factor**2
    while rising(high) <= limit:
        low, high, factor = high, high * factor, factor**2
    while high > low * (1 + error):
        middle = math.sqrt(low) * math.sqrt(high)
        low, high = (middle, high) if rising(middle) <= limit else (low, middle)
    return low
