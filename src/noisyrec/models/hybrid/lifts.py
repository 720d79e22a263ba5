"""Private Hybrid's two releases of what goes together, and the factors that follow from them.

Both give lifts: for each item, how its users differ from all users, in deviations of the noise
for each unit of its count.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from noisyrec.models.hybrid import tastes
from noisyrec.models.hybrid.denoising import likely_means
from noisyrec.models.linear import private_ease
from noisyrec.privacy.budgets.budget import USER, Budget

# They bound the size of the releases.
MAX_GRAM_ITEMS, MAX_RANK = 2_000, 48
FEWEST_ITEMS, LEAST_RANK = 20, 4
# A sweep keeps the items whose count is so many deviations of its noise.
SWEEP_MARGIN = 2
# The energy for each kept item at which a direction counts half. The Gram matrix's lifts come
# without the directions that noise alone could give, so they need less.
SWEEP_FLOOR, GRAM_FLOOR = 0.12, 0.02
# As a share of the largest energy.
RIDGE = 2e-3


@dataclass(frozen=True)
class Lifts:
    # Items x directions.
    values: np.ndarray
    # The items that were in the release.
    n_kept: int
    floor: float = 0

    def places(self, counts: np.ndarray, rank: int | None = None) -> np.ndarray:
        return tastes.whitened(self.values, counts, SWEEP_FLOOR * self.n_kept, rank)

    def factors(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A `Ranker`'s inputs and outputs: low-rank EASE, on items scaled by `count^(-1/4)`."""
        if not self.values.any():
            return np.zeros((len(counts), 0)), np.zeros((len(counts), 0))
        # Lifts are centred, so popularity comes back as a direction of its own.
        top = self.values[np.argsort(-counts, kind="stable")[:50]]
        level = np.full(len(counts), 0.5 * np.linalg.norm(top) / math.sqrt(len(top)))
        lifts = np.column_stack([self.values, level])
        halves = tastes.whitened(lifts, counts, self.floor * self.n_kept, ridge=RIDGE)
        return halves * np.sqrt(counts)[:, None], halves * counts[:, None]


def gram_items(counts: np.ndarray, budget: Budget, margin: float, max_items: int) -> np.ndarray:
    """By private EASE's rule: the m-th needs `margin sqrt(m)` times the noise of what is left."""
    order = np.argsort(-counts, kind="stable")[: min(max_items, MAX_GRAM_ITEMS)]
    noise = private_ease.SENSITIVITY[budget.unit] * budget.noise(budget.left)
    return order[counts[order] > margin * noise * np.sqrt(np.arange(len(order)) + 1)]


class Gram:
    """Private EASE's Gram matrix over the `kept` items, and its releases."""

    def __init__(self, rows: csr_array, counts: np.ndarray, kept: np.ndarray) -> None:
        self._rows, self._counts, self._kept = rows[:, kept], counts, kept
        self._released, self._spent = np.zeros((len(kept), len(kept)), np.float32), 0.0

    def release(self, budget: Budget, share: float) -> Lifts:
        """The lifts that all its releases so far give."""
        gram, noise = private_ease.release_gram(self._rows, budget, share)
        self._released += share * gram
        self._spent += share
        kept, noise = self._kept, noise * math.sqrt(share / self._spent)
        mean = (self._released / self._spent).astype(np.float32)
        values, vectors = private_ease.patterns(mean, noise * math.sqrt(2))
        lifts = np.zeros((len(self._counts), len(values)))
        lifts[kept] = vectors * values / (noise * self._counts[kept, None])
        return Lifts(tastes.centred(lifts, self._counts), len(kept), GRAM_FLOOR)


def sweep_rank(counts: np.ndarray, budget: Budget, share: float) -> int:
    noise = tastes.SENSITIVITY[budget.unit] * budget.noise(share)
    return int(np.clip(math.sqrt(np.linalg.norm(counts) / noise), LEAST_RANK, MAX_RANK))


def from_sweeps(
    rows: csr_array,
    counts: np.ndarray,
    places: np.ndarray,
    traits: np.ndarray,
    budget: Budget,
    share: float,
    *,
    sweeps: int,
    max_items: int,
) -> Lifts:
    """Release `context_sums` for the `places`, place the items by that, and so on.

    This is subspace iteration on the Gram matrix, in which each user's part is scaled up to the
    sensitivity. The `traits` fill in for the items that noise drowns, or that are not kept.
    """
    sensitivity, rank = tastes.SENSITIVITY[budget.unit], sweep_rank(counts, budget, share)
    frequent = np.count_nonzero(counts > SWEEP_MARGIN * sensitivity * budget.noise(share))
    kept = np.argsort(-counts, kind="stable")[: min(max(frequent, FEWEST_ITEMS), max_items)]
    sizes = counts[kept]
    if budget.unit == USER:
        # A user's weight is spread over the kept items only.
        sizes = sizes * math.sqrt(counts.sum() / sizes.sum())
    noise = sensitivity * budget.noise(share / sweeps)
    variances, released = (noise / sizes) ** 2, []
    for _ in range(sweeps):
        total = tastes.context_sums(rows, tastes.in_unit_ball(places, counts), kept, budget)
        released.append(budget.release(total, sensitivity=sensitivity, share=share / sweeps))
        means = tastes.centred(np.hstack(released) / sizes[:, None], sizes)
        # Along the main axes, the columns that hold only noise are apart from the others.
        _, axes = np.linalg.eigh((means.T / (variances + 0.01)) @ means)
        likely = likely_means(means @ axes, variances, kept, traits)
        lifts = Lifts(likely / noise, len(kept), SWEEP_FLOOR)
        places = lifts.places(counts, rank)
    return lifts
