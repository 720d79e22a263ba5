"""A trained model that scores as user vectors x item vectors. Using it needs no torch."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Factors:
    users: np.ndarray
    items: np.ndarray

    thread_safe = True

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.users[users] @ self.items.T

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, users=self.users, items=self.items)

    @classmethod
    def load(cls, path: Path) -> "Factors":
        with np.load(path) as arrays:
            return cls(arrays["users"], arrays["items"])
