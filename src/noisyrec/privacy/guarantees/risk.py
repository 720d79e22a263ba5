"""One scale for unlike guarantees: the risk for a whole user.

It is Gaussian DP's mu (Dong et al. 2022), between a user with all of their rows and the same user
with none, told as an epsilon and as the most that an attacker can achieve (Kulynych et al. 2024).
"""

import math
from dataclasses import dataclass

from scipy.special import expit, ndtr, ndtri

from noisyrec.privacy.budgets.accounting import Steps, epsilon_of, gaussian_delta, gaussian_epsilon

# The share of the outsiders whom the attacker wrongly takes for members.
FALSE_ALARMS = 0.01
MAX_DEFAULT_DELTA = 1e-5


@dataclass(frozen=True)
class Risk:
    """The risk for a whole user. Its defaults are those of a setting without a guarantee."""

    user_epsilon: float = math.inf
    # The largest share of the members that an attacker finds, at `FALSE_ALARMS`.
    max_tpr_at_1pct: float = 1.0

    @classmethod
    def of_mu(cls, mu: float, delta: float) -> "Risk":
        return cls(gaussian_epsilon(mu, delta), float(ndtr(mu + ndtri(FALSE_ALARMS))))


def of_pure_rows(epsilon: float, rows: int, delta: float) -> Risk:
    """Return the risk for a user whose rows are each epsilon-DP, with noise of their own."""
    risk = Risk.of_mu(-2 * math.sqrt(rows) * float(ndtri(expit(-epsilon))), delta)
    return Risk(min(risk.user_epsilon, rows * epsilon), risk.max_tpr_at_1pct)


def max_tpr_of_steps(mu: float, steps: Steps, epsilon: float, delta: float, like: float) -> float:
    """Bound the members that an attacker finds after sampled steps, whose curve is not Gaussian.

    Every (epsilon, delta) on that curve gives a bound. The tightest lies near that of a Gaussian
    mechanism with the mu `like`.
    """
    near = gaussian_delta(like, abs(like * (ndtri(FALSE_ALARMS) + like / 2)))
    points = [(epsilon, delta)]
    points += [(epsilon_of(mu, steps, one, epsilon), one) for one in (near / 2, near) if one < 1]
    return min(
        min(
            math.exp(min(loss, 100)) * FALSE_ALARMS + slack,
            1 - math.exp(-loss) * max(1 - slack - FALSE_ALARMS, 0),
        )
        for loss, slack in points
    )


def safe_delta(protected: int) -> float:
    """Return the largest power of ten that is at most one over the number of protected units."""
    return float(f"1e-{math.ceil(math.log10(max(protected, 1)))}")


def delta_for(stated: float | None, protected: int) -> float:
    """Return the config's delta, or else the default for this many protected units."""
    return min(MAX_DEFAULT_DELTA, safe_delta(protected)) if stated is None else stated
