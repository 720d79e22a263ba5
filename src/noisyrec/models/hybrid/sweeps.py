"""Placing the items in a space of tastes, by sweeps over the users.

A sweep releases, for each frequent item, the sum of where its users' other items lie, and then
places the items by those sums. This is subspace iteration on the matrix of co-occurrences, in
which each user's part is scaled up to the sensitivity. docs/features.md derives the sensitivities.
"""

import math
from collections.abc import Callable

import numpy as np

from noisyrec.data.matrix import lengths, pairs
from noisyrec.models.hybrid.denoising import likely_means
from noisyrec.models.hybrid.traits import centred, typical_norm
from noisyrec.models.kept_items import within_norm_1
from noisyrec.privacy.budgets.budget import INTERACTION, USER, Budget
from noisyrec.serving.histories import Histories

SENSITIVITY = {USER: 1.0, INTERACTION: 1.5}
# The m-th item is kept in the release if its count is MARGIN m^MARGIN_GROWTH times the noise.
MARGIN, MARGIN_GROWTH = 0.2, 0.4
FEWEST_ITEMS, LEAST_RANK, RANK_FACTOR = 60, 4, 0.6
# Past so many rows a user, each row says less of the user's others. The margin then grows and the
# rank falls, by these powers of the mean root of the users' numbers of rows.
SHORT_HISTORY, MARGIN_BY_LENGTH, RANK_BY_LENGTH = 6.25, 1.3, -0.3
# The sweeps' sums are remembered in so many directions for each unit of rank.
MEMORY = 1.3
# Where the counts' norm is many more deviations of the noise, earlier sweeps weigh only half.
CLEAR_SIGNAL = 20_000
# A place is cut to this many typical norms, so that no rare item sets a user's direction. An
# interaction's part is not scaled up to the sensitivity, so there most places need a norm of 1.
RADIUS = {USER: 2.0, INTERACTION: 0.6}
# The energy for each kept item at which a direction counts half: between sweeps, and at the end.
SWEEP_FLOOR, FINAL_FLOOR = 0.025, 0.5
# As a share of the largest energy, it is added to the final floor.
RIDGE = 0.025
# A direction that counts less is dropped.
LEAST_SHARE = 0.01
# Two rows of a user are 1 / e as close with each NEAR_ROWS moments between them. Of n rows, a
# wholly close one counts 1 + NEARNESS sqrt(n) times.
NEAR_ROWS, NEARNESS = 2.0, 4.0


class Sweeps:
    """The state of `n_sweeps` sweeps that together take a `share` of the budget.

    `counts` are the released ones, above 0. Only the `max_items` most frequent items get a place.
    """

    def __init__(
        self,
        counts: np.ndarray,
        traits: np.ndarray,
        budget: Budget,
        share: float,
        n_sweeps: int,
        n_users: float,
        max_items: int,
        max_rank: int,
    ) -> None:
        self._budget, self._share = budget, share / n_sweeps
        self._items = np.argsort(-counts, kind="stable")[:max_items]
        self._counts = counts[self._items]
        noise = SENSITIVITY[budget.unit] * budget.noise(share)
        self._noise = noise * math.sqrt(n_sweeps)
        # Under the user unit, a user's n rows add the root of n to the counts.
        per_user = counts.sum() / n_users
        root = per_user if budget.unit == USER else math.sqrt(per_user)
        length = max(root / math.sqrt(SHORT_HISTORY), 1)
        margin = MARGIN * length**MARGIN_BY_LENGTH
        needed = margin * np.arange(1, len(self._items) + 1) ** MARGIN_GROWTH
        frequent = np.count_nonzero(self._counts > noise * needed)
        self.n_kept = min(max(int(frequent), FEWEST_ITEMS), len(self._items))
        signal = np.linalg.norm(self._counts) / noise
        rank = RANK_FACTOR * math.sqrt(signal) * length**RANK_BY_LENGTH
        self._rank = min(max(int(rank), LEAST_RANK), max_rank)
        self._memory = float(1 - 0.5 * signal / (signal + CLEAR_SIGNAL))
        self._sizes = self._counts[: self.n_kept]
        if budget.unit == USER:
            # A user's weight is spread over the kept items only.
            self._sizes = self._sizes * math.sqrt(counts.sum() / self._sizes.sum())
        self._traits = centred(traits[self._items], self._counts)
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
            places /= np.maximum(norms, RADIUS[budget.unit] * typical_norm(places, self._counts))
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
        lifts = np.column_stack([self._lifts, np.full(len(own), level, np.float32)])
        directions, energies = main_directions(lifts, own, self._rank)
        # This is EASE's filter on the eigenvalues.
        shares = energies / (energies + floor + RIDGE * energies.max())
        found = (directions * np.sqrt(shares))[:, shares > LEAST_SHARE]
        places = np.zeros((len(counts), found.shape[1]), np.float32)
        places[self._items] = found
        return places

    def _next_places(self) -> np.ndarray:
        """Return the places for a sweep. The first has the traits, and random ones of top items."""
        if self._lifts.size:
            directions, energies = main_directions(self._lifts, self._counts, self._rank)
            clarity = energies / (SWEEP_FLOOR * self.n_kept)
            # Weak directions are mostly noise. Strong ones are known well enough, and would use
            # up the norm of each user's part.
            return directions * np.sqrt(clarity / (1 + clarity) / np.sqrt(1 + clarity / 3))
        places = np.zeros((len(self._items), self._rank), np.float32)
        top = places[: 8 * self._rank]
        top[:] = np.random.default_rng(0).standard_normal(top.shape)
        places /= typical_norm(places, self._counts)
        traits = self._traits[:, : self._rank]
        variances = np.average(traits**2, axis=0, weights=self._counts)
        evened = traits / np.sqrt(variances + 0.03 * variances.max(initial=1e-12))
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
    numbers = numbers[rows.indices].astype(np.uint32)
    weights = np.where(numbers < n_kept, weights, 0.0)
    links, nearness = np.zeros(rows.nnz, np.float32), np.zeros(n_users, np.float32)
    least_norms = np.sqrt(lengths(rows))
    if budget.unit == USER:
        weights, least_norms = within_norm_1(users, weights), np.full(n_users, 1e-3)
    if budget.unit == USER and histories.ages is not None:
        # Complex numbers sort by user and then by age, and far quicker than with `lexsort`.
        order = np.argsort(users + 1j * histories.ages.data, kind="stable")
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


def main_directions(
    lifts: np.ndarray, counts: np.ndarray, rank: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the main directions of the `lifts`, each at the same strength, and their energies.

    A direction's energy is the sum of the squares of `counts * lifts` along it.
    """
    weighted = lifts * (counts[:, None] ** 0.75).astype(np.float32)
    values, axes = np.linalg.eigh(weighted.T @ weighted)
    main = np.argsort(-values)[:rank]
    main = main[values[main] >= 1e-6 * values.max()]
    turned = lifts @ axes[:, main]
    energies = (counts**2).astype(np.float32) @ turned**2
    return turned / np.sqrt(np.maximum(values[main], 1e-30)), energies
