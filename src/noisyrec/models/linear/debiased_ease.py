"""EASE on an unbiased estimate of the true Gram matrix, from rows under randomized response."""

import math
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.models.linear.ease import EASE, ItemWeights, gram
from noisyrec.privacy.mechanisms.randomized_response import flip_chance
from noisyrec.values import Weight

# In multiples of the noise edge. Strong noise favours the first, and weak noise the second.
NOISE_FLOORS = (1, 0)


def debiased_gram(rows: csr_array, q: float) -> np.ndarray:
    """Estimate `X'X` without bias from `Y`, which is `X` with each cell flipped with chance `q`.

    With `Z = (Y - q) / (1 - 2q)`, it is `Z'Z` off the diagonal, and Z's column sums on it.
    """
    estimate, n_users = gram(rows), rows.shape[0]
    seen = estimate.diagonal().astype(np.float64)
    half = q * seen - q * q * n_users / 2
    estimate -= half
    estimate -= half[:, None]
    estimate /= (1 - 2 * q) ** 2
    np.fill_diagonal(estimate, (seen - q * n_users) / (1 - 2 * q))
    return estimate


def true_chances(rows: csr_array, q: float) -> np.ndarray:
    """Return the chance that a user has each item, given a 0 and given a 1 in the noisy rows.

    It follows by Bayes' rule from the item's debiased popularity. Scoring the debiased rows
    themselves would be unbiased, but mostly noise.
    """
    n_users = rows.shape[0]
    counts = (np.bincount(rows.indices, minlength=rows.shape[1]) - q * n_users) / (1 - 2 * q)
    prior = np.clip(counts, 0.5, n_users - 0.5) / n_users
    likelihoods = np.array([[q], [1 - q]])
    had = prior * likelihoods
    return (had / (had + (1 - prior) * likelihoods[::-1])).astype(np.float32)


def noise_edge(n_users: int, n_items: int, q: float) -> float:
    """Estimate the largest eigenvalue that noise alone would give to `debiased_gram`."""
    variance = q * (1 - q) / (1 - 2 * q) ** 2
    return variance * ((math.sqrt(n_users) + math.sqrt(n_items)) ** 2 - n_users)


class DebiasedEASE(EASE):
    """EASE on the debiased Gram matrix. Without DP, it is plain EASE.

    Eigenvalues up to `noise_floor` times the `noise_edge` are taken as 0.
    """

    debiases = "randomized-response"
    private = None

    def __init__(
        self,
        rows: csr_array,
        random: np.random.Generator,
        *,
        epsilon: float,
        noise_floor: Weight | None = None,
        **settings: Any,
    ) -> None:
        self.q = flip_chance(epsilon)
        self.floors = (NOISE_FLOORS if self.q else (0,)) if noise_floor is None else (noise_floor,)
        super().__init__(rows, random, **settings)

    def gram(self) -> np.ndarray:
        return debiased_gram(self.rows, self.q)

    def candidates(self, edge: float) -> Iterable[tuple[float, float]]:
        """Return the pairs of a noise floor and a ridge that the validation rows choose among."""
        return product(self.floors, self.ridges)

    def solutions(self) -> Iterator[tuple[dict[str, float], ItemWeights]]:
        edge = noise_edge(self.rows.shape[0], self.rows.shape[1], self.q)
        chances = true_chances(self.rows, self.q) if self.q and not self.on_device else None
        for floor, ridge in self.candidates(edge):
            model = ItemWeights(self.weights(ridge, floor * edge), self.rows, chances)
            yield {"reg_weight": ridge, "noise_floor": floor}, model


class DeviceEASE(DebiasedEASE):
    """Debiased EASE that scores each user's true profile, as their own device could.

    Under DP its settings follow from the perturbed rows, so the proof covers the model too.
    Without noise, a good ridge is about five times the root of the largest eigenvalue. Zeroing
    eigenvalues pays once the noise edge is above that.
    """

    on_device = True

    def candidates(self, edge: float) -> Iterable[tuple[float, float]]:
        if not self.q:
            return super().candidates(edge)
        plain = 5 * math.sqrt(max(self.values[-1], 1))
        floors = self.floors if len(self.floors) == 1 else [float(edge > plain)]
        ridges = self.ridges if len(self.ridges) == 1 else [float(round(plain + edge / 2))]
        return product(floors, ridges)
