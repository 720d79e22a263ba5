"""The one place where a private training adds noise, and where it is paid for."""

import math
from abc import ABC, abstractmethod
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
    """The privacy that one training may spend. A private model gets it as its `budget`.

    The model hands it sums over users, and gets them back with noise. Each such release takes a
    `share` of the budget, and shares add up to at most 1. They are shares of Gaussian DP's `mu^2`,
    so four releases of a quarter each have twice the noise of one release of it all.

    Args:
        epsilon, delta: The guarantee of all releases together.
        unit: What is protected: "user" for all of a user's rows, or "interaction" for one row.
        random: The source of the noise.
        users: The public number of users, if it is not that of the rows.
        more_users: For a forecast. Each sum is taken this many times, at the same noise.

    Example:
        >>> import numpy as np
        >>> from noisyrec.privacy.budgets.budget import Budget
        >>> budget = Budget(1, 1e-5, "user", np.random.default_rng(0))
        >>> counts = budget.release(np.array([120, 45]), sensitivity=1, share=0.25)
        >>> budget.left, round(budget.noise(0.25), 1)
        (0.75, 7.5)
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
        self._random, self._users, self.more_users = random, users, more_users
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
        """Say how many users a model's rules may reckon with.

        Args:
            rows: The training rows.

        Returns:
            Their number of users. A forecast multiplies it, and a release has noised it.
        """
        return (self._users or rows.shape[0]) * self.more_users

    def noise(self, share: float = 1.0) -> float:
        """Say how much noise a release would get, without making it.

        Args:
            share: The share of the budget that it would take.

        Returns:
            The noise's standard deviation, at a sensitivity of 1.
        """
        return self._needed_noise(share)

    def rounded(self, parts: Parts) -> Parts:
        """Round users' own parts of a sum toward zero, for noise that needs integers.

        Args:
            parts: A dense or sparse array, in which no cell mixes two users.

        Returns:
            The parts as they are to be added up. None has grown, and central DP changes none.
        """
        if not self.scale:
            return parts
        scaled: Any = parts.astype(np.float64) * self.scale
        return (scaled.trunc() if issparse(scaled) else np.trunc(scaled)) / self.scale

    def spent(self) -> float:
        """Return the proven epsilon of all that was released so far, at `delta`."""
        return self.epsilon_at(self._true_mu(self._used), self.steps)

    def epsilon_at(self, mu: float, steps: Steps | None = None) -> float:
        """Return the epsilon of releases whose ratios of sensitivity to noise have the norm mu."""
        return epsilon_of(mu, steps, self.delta, self.epsilon * self.more_users)

    def spending_record(self) -> dict[str, Any]:
        """Return what a finished training has spent, from which its `Guarantee` is established."""
        whole = self.spent() if self.steps else self.epsilon_at(self._true_mu(1))
        return {
            "epsilon": self.spent(),
            "whole_epsilon": self.epsilon if self.more_users == 1 else whole,
            "more_users": self.more_users,
            "delta": self.delta,
            "max_tpr": self._max_tpr(whole),
        }

    def release(self, total: np.ndarray, *, sensitivity: float, share: float) -> np.ndarray:
        """Add noise to every cell of a sum, and pay for it.

        Args:
            total: A dense array of sums over users.
            sensitivity: The most that one unit can move it, in Euclidean norm over all cells.
            share: The share of the budget to spend, above 0 and at most `left`.

        Returns:
            The noised sum, which the model may use and store.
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
        """Spend all that is left on a series of sums, each over a random sample of the users.

        Args:
            total_of: Gives the sum for a sample's user numbers. Nothing else may know the sample,
                and a user without rows must add nothing.
            users: The number of users to sample from.
            rate: The chance of each user to be in each sample.
            steps: The number of sums.
            sensitivity: The most that one user can move a sum, in Euclidean norm.

        Returns:
            The noised sums, which are made as you iterate.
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
        self.steps = Steps(rate, steps, multiplier / self.more_users)
        noise = multiplier * ROUNDING
        return (
            self._released(total_of(self.sample(users, rate)), sensitivity, noise, sampled=True)
            for _ in range(steps)
        )

    def _whole_mu(self) -> float:
        return gaussian_mu(self.epsilon, self.delta)

    def _true_mu(self, share: float) -> float:
        return self._mu * math.sqrt(share) * self.more_users

    def _needed_noise(self, share: float) -> float:
        return ROUNDING / (self._mu * math.sqrt(share))

    def _max_tpr(self, epsilon: float) -> float:
        if self.steps is None:
            return Risk.of_mu(self._true_mu(1), self.delta).max_tpr_at_1pct
        mu, like = self._true_mu(self._used), self._true_mu(1)
        return max_tpr_of_steps(mu, self.steps, epsilon, self.delta, like)

    def _released(self, total: Any, sensitivity: float, noise: float, sampled: bool) -> np.ndarray:
        noised = self.add_noise(_dense(total), sensitivity, noise / self.more_users, sampled)
        return noised if self.more_users == 1 else noised * self.more_users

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


class IntegerBudget(Budget, ABC):
    """A budget whose sums and noise are integers, so that no rounding of floats can show a sum.

    Each user's part is rounded toward zero to a multiple of `1 / scale`, which keeps the
    sensitivity. Rounding the total would add up to `sqrt(cells) / scale` to it. The scale is a
    power of two, so that floats hold the multiples and their sums exactly.
    """

    most_noise: ClassVar[float]

    @abstractmethod
    def _with_noise(self, total: np.ndarray, sensitivity: float, deviation: float) -> np.ndarray:
        """Add noise to a sum. All three arguments count multiples of `1 / scale`."""

    def sampled(self, *arguments: Any, **settings: Any) -> NoReturn:
        raise UserError("sampled steps are accounted for under central-user only.")

    def _noised(
        self, total: np.ndarray, sensitivity: float, noise: float, sampled: bool
    ) -> np.ndarray:
        scaled = total.astype(np.float64) * self.scale
        # Every large float32 is such a multiple, whatever it was made of.
        if total.dtype == np.float32 or not np.array_equal(scaled, np.trunc(scaled)):
            raise UserError(
                "a released sum is not made of rounded parts. Pass each user's part through "
                "`budget.rounded` before you add them up, and keep the sum in float64."
            )
        sensitivity *= self.scale
        if sensitivity * noise > self.most_noise:
            raise UserError(f"an epsilon of {self.epsilon:g} takes more noise than integers hold.")
        noised = self._with_noise(scaled.astype(np.int64), sensitivity, sensitivity * noise)
        return noised / self.scale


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
