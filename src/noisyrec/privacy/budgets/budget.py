"""The one place where a private training adds noise, and where it is paid for."""

import math
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NoReturn, TypeVar

import numpy as np
from scipy.sparse import csr_array, issparse

from noisyrec.errors import UserError
from noisyrec.privacy.budgets.accounting import Steps, epsilon_of, gaussian_mu, step_multiplier
from noisyrec.privacy.guarantees.risk import Risk, max_tpr_of_steps

USER, INTERACTION = "user", "interaction"
# A computed sum can move by a little more than its sensitivity, so the noise allows for that.
ROUNDING = 1.001
Parts = TypeVar("Parts", np.ndarray, csr_array)
# f(a sum, its sensitivity, the noise for each unit of that, whether it is a sampled step)
AddNoise = Callable[[np.ndarray, float, float, bool], np.ndarray]


class Budget:
    """(epsilon, delta)-DP for one `unit`: all of a user's rows, or one row.

    A release takes a `share` of the budget, and shares add up to at most 1. They are shares of
    `mu^2`, so four releases of a quarter each have twice the noise of one release of it all.

    Args:
        random: The source of the noise.
        users: The public number of users, if it is not that of the rows.
        more_users: For a forecast. Each sum is taken this many times, at the same noise.
    """

    # Parts are rounded to multiples of one over this, if it is set.
    scale: ClassVar[int] = 0

    def __init__(
        self,
        epsilon: float,
        delta: float,
        unit: str,
        random: np.random.Generator,
        users: int | None = None,
        more_users: float = 1,
    ) -> None:
        if not 0 < epsilon < math.inf:
            raise UserError(f"central DP needs a finite epsilon above 0, not {epsilon:g}.")
        if not 0 < delta < 1:
            raise UserError(f"`delta` should lie between 0 and 1, such as 1e-5, not at {delta:g}.")
        if unit not in (USER, INTERACTION):
            raise UserError(f"the unit should be {USER!r} or {INTERACTION!r}, not {unit!r}.")
        self.epsilon, self.delta, self.unit = epsilon, delta, unit
        self._random, self._users, self._more_users = random, users, more_users
        self._mu = self._whole_mu()
        self._used = 0.0
        self.steps: Steps | None = None
        # The replay check puts its own in their place.
        self.add_noise: AddNoise = self._noised
        self.sample: Callable[[int, float], np.ndarray] = self._sampled_users

    @property
    def left(self) -> float:
        """The share that is not spent yet."""
        return 0.0 if self.steps else max(1 - self._used, 0.0)

    def users(self, rows: csr_array) -> float:
        """The number of users that a model's rules may know."""
        return (self._users or rows.shape[0]) * self._more_users

    def noise(self, share: float = 1.0) -> float:
        """The standard deviation that `release` adds for this share, at a sensitivity of 1."""
        return self._needed_noise(share)

    def rounded(self, parts: Parts) -> Parts:
        """Users' own parts of a sum, as they are to be added up: toward zero, so none grows."""
        if not self.scale:
            return parts
        scaled: Any = parts.astype(np.float64) * self.scale
        return (scaled.trunc() if issparse(scaled) else np.trunc(scaled)) / self.scale

    def spent(self) -> float:
        """The proven epsilon of all that was released, at `delta`."""
        return self.epsilon_at(self._true_mu(self._used), self.steps)

    def epsilon_at(self, mu: float, steps: Steps | None = None) -> float:
        """Of releases whose sensitivities over their noise have the Euclidean norm `mu`."""
        return epsilon_of(mu, steps, self.delta, self.epsilon * self._more_users)

    def account(self) -> dict[str, Any]:
        """What `privacy.guarantee.Evidence` needs to know of a finished training."""
        whole = self.spent() if self.steps else self.epsilon_at(self._true_mu(1))
        return {
            "epsilon": self.spent(),
            "whole_epsilon": self.epsilon if self._more_users == 1 else whole,
            "more_users": self._more_users,
            "delta": self.delta,
            "max_tpr": self._max_tpr(whole),
        }

    def release(self, total: np.ndarray, *, sensitivity: float, share: float) -> np.ndarray:
        """`total` with noise in every cell.

        `sensitivity` is the most that one unit can move it, in Euclidean norm over all cells.
        """
        _check_sensitivity(sensitivity)
        if not 0 < share <= self.left + 1e-12:
            raise UserError(
                f"a release asks for a share of {share:.6g} of the budget, and {self.left:.6g} is "
                "left. Shares must be above 0 and add up to at most 1."
            )
        self._used += share
        return self._released(total, sensitivity, self._needed_noise(share), sampled=False)

    def sampled(
        self,
        total_of: Callable[[np.ndarray], np.ndarray],
        *,
        users: int,
        rate: float,
        steps: int,
        sensitivity: float,
    ) -> Iterator[np.ndarray]:
        """Spend all that is left on `steps` releases of `total_of(sample)`, made as you iterate.

        Each sample holds each of the numbers below `users` with probability `rate`. Only
        `total_of` may know it, and a user without rows must add nothing to the total.
        """
        _check_sensitivity(sensitivity)
        if self.unit != USER:
            raise UserError("sampling users protects a whole user only. Set `units = ('user',)`.")
        if not (0 < rate <= 1 and steps >= 1):
            raise UserError(f"sampling needs a rate in (0, 1] and a step, not {rate} and {steps}.")
        if self.left < 1e-6:
            raise UserError("no budget is left for sampled steps. Give earlier releases less.")
        mu = self._mu * math.sqrt(self._used)
        multiplier = step_multiplier(mu, rate, steps, self.epsilon, self.delta)
        self.steps = Steps(rate, steps, multiplier / self._more_users)
        noise = multiplier * ROUNDING
        return (
            self._released(total_of(self.sample(users, rate)), sensitivity, noise, sampled=True)
            for _ in range(steps)
        )

    def _whole_mu(self) -> float:
        return gaussian_mu(self.epsilon, self.delta)

    def _true_mu(self, share: float) -> float:
        return self._mu * math.sqrt(share) * self._more_users

    def _needed_noise(self, share: float) -> float:
        return ROUNDING / (self._mu * math.sqrt(share))

    def _max_tpr(self, epsilon: float) -> float:
        if self.steps is None:
            return Risk.of_mu(self._true_mu(1), self.delta).max_tpr_at_1pct
        mu, like = self._true_mu(self._used), self._true_mu(1)
        return max_tpr_of_steps(mu, self.steps, epsilon, self.delta, like)

    def _released(self, total: Any, sensitivity: float, noise: float, sampled: bool) -> np.ndarray:
        noised = self.add_noise(_dense(total), sensitivity, noise / self._more_users, sampled)
        return noised if self._more_users == 1 else noised * self._more_users

    def _sampled_users(self, users: int, rate: float) -> np.ndarray:
        return np.flatnonzero(self._random.random(users) < rate)

    def _noised(
        self, total: np.ndarray, sensitivity: float, noise: float, sampled: bool
    ) -> np.ndarray:
        noised = self._random.standard_normal(total.shape)
        noised *= sensitivity * noise
        noised += total
        return noised.astype(total.dtype, copy=False)

    def __reduce__(self) -> NoReturn:
        raise UserError("the model keeps its `budget`, from which the noise can be worked out.")


def _check_sensitivity(sensitivity: float) -> None:
    if not 0 < sensitivity < math.inf:
        raise UserError(f"a sensitivity should be finite and above 0, not {sensitivity}.")


def _dense(total: Any) -> np.ndarray:
    array = np.asarray(total)
    if array.dtype.kind not in "biuf":
        raise UserError(f"a released sum should be a dense array, not a {type(total).__name__}.")
    if not np.isfinite(array).all():
        raise UserError("a released sum holds NaN or infinity. Allow for users without rows.")
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
