"""A trained model that scores as user vectors x item vectors. Using it needs no torch."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Factors:
    users: np.ndarray
    items: np.ndarray

    thread_safe = True

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.users[users] @ self.items.T
