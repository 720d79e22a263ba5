"""A budget whose sums and noise are integers, so that no rounding of floats can show the sum."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NoReturn

import numpy as np

from noisyrec.errors import UserError
from noisyrec.privacy.budgets import renyi
from noisyrec.privacy.budgets.accounting import Steps, largest
from noisyrec.privacy.budgets.budget import Budget


class IntegerBudget(Budget, ABC):
    """Each user's part is rounded toward zero to a multiple of `1 / scale`.

    That keeps the sensitivity. Rounding the total would add up to `sqrt(cells) / scale` to it.
    The scale is a power of two, so that floats hold the multiples and their sums exactly.
    """

    orders: ClassVar[np.ndarray]
    most_noise: ClassVar[float]

    @abstractmethod
    def curve(self, mu: float) -> np.ndarray:
        """The Rényi divergence at each of `orders`."""

    @abstractmethod
    def _with_noise(self, total: np.ndarray, sensitivity: float, deviation: float) -> np.ndarray:
        """All three are in multiples of `1 / scale`."""

    def epsilon_at(self, mu: float, steps: Steps | None = None) -> float:
        return renyi.epsilon_of(self.orders, self.curve(mu), self.delta)

    def sampled(self, *arguments: Any, **settings: Any) -> NoReturn:
        raise UserError("sampled steps are accounted for under central-user only.")

    def _whole_mu(self) -> float:
        return largest(self.epsilon_at, self.epsilon, 1.0, 1e-10) * (1 - 1e-9)

    def _max_tpr(self, epsilon: float) -> float:
        return renyi.max_tpr_of(self.orders, self.curve(self._mu))

    def _noised(
        self, total: np.ndarray, sensitivity: float, noise: float, sampled: bool
    ) -> np.ndarray:
        scaled = total.astype(np.float64) * self.scale
        if not np.array_equal(scaled, np.trunc(scaled)):
            raise UserError(
                "a released sum is not made of rounded parts. Pass each user's part through "
                "`budget.rounded` before you add them up."
            )
        sensitivity *= self.scale
        if sensitivity * noise > self.most_noise:
            raise UserError(f"an epsilon of {self.epsilon:g} takes more noise than integers hold.")
        noised = self._with_noise(scaled.astype(np.int64), sensitivity, sensitivity * noise)
        return noised / self.scale
