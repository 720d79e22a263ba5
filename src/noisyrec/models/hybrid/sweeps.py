"""Placing the items in a space of tastes, by sweeps over the users.

A sweep releases, for each frequent item, the sum of where its users' other items lie, and then
places the items by those sums. This is subspace iteration on the matrix of co-occurrences, in
which each user's part is scaled up to the sensitivity. docs/features.md derives the sensitivities.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import lengths, pairs
from noisyrec.models.hybrid.denoising import likely_means
from noisyrec.models.hybrid.traits import centred, main_traits, typical_norm
from noisyrec.privacy.budgets.budget import INTERACTION, USER, Budget
from noisyrec.serving.histories import Histories

SENSITIVITY = {USER: 1.0, INTERACTION: 1.5}
# The m-th item is kept in the release if its count is MARGIN m^MARGIN_GROWTH times the noise.
MARGIN, MARGIN_GROWTH = 0.5, 0.25
FEWEST_ITEMS, LEAST_RANK, RANK_FACTOR = 20, 4, 1.0
# The sweeps' sums are remembered in so many directions for each unit of rank.
MEMORY = 1.3
# Where counts have a norm of many more deviations of the noise, earlier sweeps weigh only half.
CLEAR_SIGNAL, FORGET = 20_000, 0.5
# A place is cut to this many typical norms, so that no rare item sets a user's direction.
RADIUS = 1.3
# The energy for each kept item at which a direction counts half: between sweeps, and at the end.
SWEEP_FLOOR, FINAL_FLOOR = 0.06, 0.5
# As a share of the largest energy, it is added to the final floor.
RIDGE = 0.008
# A direction that counts less is dropped.
LEAST_SHARE = 0.01
LEVEL = 1.0
# Two rows of a user are 1 / e as close with each so many rows between them.
NEAR_ROWS, NEARNESS = 2.0, 2.0


class Sweeps:
    """The state of `n_sweeps` sweeps that together take a `share` of the budget.

    `counts` are the released ones, above 0. Only the `max_items` most frequent items get a place.
    """

    def __init__(
        self,
        counts: np.ndarray,
        features: csr_array,
        budget: Budget,
        share: float,
        n_sweeps: int,
        max_items: int,
        max_rank: int,
    ) -> None:
        self._budget, self._share = budget, share / n_sweeps
        self._items = np.argsort(-counts, kind="stable")[:max_items]
        self._counts = counts[self._items]
        noise = SENSITIVITY[budget.unit] * budget.noise(share)
        self._noise = noise * math.sqrt(n_sweeps)
        needed = MARGIN * np.arange(1, len(self._items) + 1) ** MARGIN_GROWTH
        frequent = np.count_nonzero(self._counts > noise * needed)
        self.n_kept = min(max(int(frequent), FEWEST_ITEMS), len(self._items))
        signal = np.linalg.norm(self._counts) / noise
        self._rank = min(max(int(RANK_FACTOR * math.sqrt(signal)), LEAST_RANK), max_rank)
        self._memory = float(1 - FORGET * signal / (signal + CLEAR_SIGNAL))
        self._sizes = self._counts[: self.n_kept]
        if budget.unit == USER:
            # A user's weight is spread over the kept items only.
            self._sizes = self._sizes * math.sqrt(counts.sum() / self._sizes.sum())
        self._traits = main_traits(features[self._items], self._counts)
        self._means = np.zeros((self.n_kept, 0), np.float32)
        # For each item, how its users differ from all users, in deviations of the noise.
        self._lifts = np.zeros((len(self._items), 0), np.float32)

    def sweep(self, histories: Histories, weights: np.ndarray, times: int) -> None:
        """Release so many sweeps over these rows, each of which has a weight of at most 1."""
        budget = self._budget
        sums = context_sums(histories, weights, self._items, self.n_kept, budget)
        for _ in range(times):
            places = centred(self._next_places(), self._counts)
            norms = np.linalg.norm(places, axis=1, keepdims=True)
            places /= np.maximum(norms, RADIUS * typical_norm(places, self._counts))
            self._take_in(
                budget.release(
                    sums(places), sensitivity=SENSITIVITY[budget.unit], share=self._share
                )
            )

    def _take_in(self, sums: np.ndarray) -> None:
        latest = centred((sums / self._sizes[:, None]).astype(np.float32), self._sizes)
        means = np.hstack([self._memory * self._means, latest])
        variances = ((self._noise / self._sizes) ** 2).astype(np.float32)
        # Along the main axes, the columns that hold only noise are apart from the others.
        evened = means / np.sqrt(variances + 0.01)[:, None]
        axes = np.linalg.eigh(evened.T @ evened)[1]
        self._means = means @ axes[:, -int(MEMORY * self._rank) :]
        self._lifts = likely_means(self._means, variances, self._traits) / self._noise

    def places(self, counts: np.ndarray) -> np.ndarray:
        """Return all items' places for a ranker with these counts, by EASE's filter on the lifts.

        The lifts are centred, so popularity comes back as a direction of its own.
        """
        own, floor = counts[self._items], FINAL_FLOOR * self.n_kept
        top = self._lifts[:50]
        level = max(np.linalg.norm(top) / math.sqrt(len(top)), math.sqrt(floor / (own @ own)))
        lifts = np.column_stack([self._lifts, np.full(len(own), LEVEL * level, np.float32)])
        found = whitened(lifts, own, floor, self._rank, RIDGE)
        places = np.zeros((len(counts), found.shape[1]), np.float32)
        places[self._items] = found
        return places

    def _next_places(self) -> np.ndarray:
        """The first sweep starts from the traits, and from random places of the top items."""
        if self._lifts.size:
            return whitened(self._lifts, self._counts, SWEEP_FLOOR * self.n_kept, self._rank)
        places = np.zeros((len(self._items), self._rank), np.float32)
        top = places[: 4 * self._rank]
        top[:] = np.random.default_rng(0).standard_normal(top.shape)
        places /= typical_norm(places, self._counts)
        traits = self._traits[:, : self._rank]
        variances = np.average(traits**2, axis=0, weights=self._counts)
        evened = traits / np.sqrt(variances + 0.03 * variances.max(initial=0))
        places[:, : traits.shape[1]] += evened / typical_norm(evened, self._counts)
        return places


def context_sums(
    histories: Histories, weights: np.ndarray, items: np.ndarray, n_kept: int, budget: Budget
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a sweep: from the places of the `items`, to the first `n_kept` ones' sums of contexts.

    Each place has a norm of at most 1, and each row has a weight of at most 1.
    For the user unit, a row adds its weight times a vector of norm at most 1, and the weights of
    one user are cut to a norm of 1. For an interaction, it adds its weight times
    `t / max(|t|, sqrt(n))`, where t is the sum of the places of the user's n - 1 other rows.
    """
    from noisyrec.kernels.contexts import add_contexts  # Planning needs no numba.

    rows, n_users = histories.rows, histories.shape[0]
    users, numbers = pairs(rows)[0], np.full(rows.shape[1], len(items))
    numbers[items] = np.arange(len(items))
    numbers = numbers[rows.indices]
    weights = np.where(numbers < n_kept, weights, 0.0)
    links, nearness = np.zeros(rows.nnz, np.float32), np.zeros(n_users, np.float32)
    least_norms = np.sqrt(lengths(rows))
    if budget.unit == USER:
        weights, least_norms = within_norm_1(users, weights), np.full(n_users, 1e-3)
    if budget.unit == USER and histories.ages is not None:
        order = np.lexsort((histories.ages.data, users))
        numbers, weights, ages = numbers[order], weights[order], histories.ages.data[order]
        # Rows of one age are wholly close, so their order among themselves does not count.
        links[1:] = np.where(np.diff(ages) == 0, 1, math.exp(-1 / NEAR_ROWS))
        nearness[:] = NEARNESS * np.sqrt(lengths(rows))
    of_rows = rows.indptr.astype(np.int64), numbers, weights, links, nearness, least_norms

    def sums(places: np.ndarray) -> np.ndarray:
        # The last row stands for the items that have no place.
        places = np.vstack([places, np.zeros((1, places.shape[1]))], dtype=np.float32)
        total = np.zeros((n_kept, places.shape[1]))
        add_contexts(*of_rows, places, float(budget.scale), total)
        return total

    return sums


def within_norm_1(users: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Scale each user's weights down to a norm of 1, but never up: old rows should count little."""
    return weights / np.sqrt(np.maximum(np.bincount(users, weights**2), 1))[users]


def whitened(
    lifts: np.ndarray, counts: np.ndarray, floor: float, rank: int, ridge: float = 0
) -> np.ndarray:
    """Return the main directions of the `lifts`, each at the same strength unless it is weak.

    A direction counts half if its energy, the sum of squares of `counts * lifts`, is `floor` plus
    `ridge` times the largest. This is EASE's filter on the eigenvalues.
    """
    weighted = lifts * (counts[:, None] ** 0.75).astype(np.float32)
    values, axes = np.linalg.eigh(weighted.T @ weighted)
    main = np.argsort(-values)[:rank]
    main = main[values[main] >= 1e-6 * values.max()]
    turned = lifts @ axes[:, main]
    energies = (counts**2).astype(np.float32) @ turned**2
    shares = energies / (energies + floor + ridge * energies.max())
    if ridge:
        turned, shares, main = (one[..., shares > LEAST_SHARE] for one in (turned, shares, main))
    return np.ascontiguousarray(turned * np.sqrt(shares / np.maximum(values[main], 1e-30)))
