"""What our private models share: they release item counts, and learn only the frequent items.

Noise grows with the number of items, so keeping few matters more than any other setting.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import lengths, with_values
from noisyrec.models.contract import RankerModel
from noisyrec.privacy.budgets.budget import USER, Budget
from noisyrec.serving.histories import Histories
from noisyrec.serving.kept_ranker import KeptRanker, KeptScorer

# It bounds the memory and the time.
MAX_ITEMS = 6_000
# With fewer, a model does no better than the popularity list that its budget would buy.
MIN_ITEMS = 10


def power(n_users: float, budget: Budget) -> float:
    """Return the users per standard deviation of noise, a public number that sets model sizes."""
    return n_users / budget.noise()


def count_share(n_users: float, budget: Budget) -> float:
    """Return the share of the budget to spend on finding the frequent items."""
    return min(max(170 / power(n_users, budget), 0.02), 0.3)


def unit_rows(rows: csr_array) -> csr_array:
    """Scale each user's rows to a Euclidean norm of 1."""
    sizes = lengths(rows)
    return with_values(rows, np.repeat(1 / np.sqrt(np.maximum(sizes, 1)), sizes))


def within_norm_1(users: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Scale each user's weights down to a norm of 1, but never up: old rows should count little."""
    return weights / np.sqrt(np.maximum(np.bincount(users, weights**2), 1))[users]


class KeptItemsModel(RankerModel):
    """A model that learns only the frequent items. The others rank last, by their counts."""

    item_counts: np.ndarray
    n_kept: int

    @property
    def head(self) -> np.ndarray:
        """The numbers of the kept items, from the most frequent down."""
        return np.argsort(-self.item_counts, kind="stable")[: self.n_kept]

    @property
    def is_kept(self) -> np.ndarray:
        return np.isin(np.arange(len(self.item_counts)), self.head)

    def keep_items(
        self, rows: csr_array, budget: Budget, max_items: int | None, margin: float
    ) -> csr_array:
        """Release the counts, and return the rows over the kept items.

        The m-th item is kept if its count is above `margin sqrt(m)` times the noise of the rest of
        the budget, and above what noise alone gives to the luckiest item.
        """
        n_items, share = rows.shape[1], count_share(budget.users(rows), budget)
        self.item_counts = release_counts(rows, budget, share)
        needed = np.maximum(
            margin * budget.noise(budget.left) * np.sqrt(np.arange(n_items) + 1),
            budget.noise(share) * math.sqrt(2 * math.log(n_items)),
        )
        frequent = int(np.count_nonzero(np.sort(self.item_counts)[::-1] > needed))
        self.n_kept = min(frequent, max_items or MAX_ITEMS)
        self.chosen = {"kept_items": self.n_kept}
        if frequent < min(MIN_ITEMS, n_items) or self.n_kept < 2:
            self.give_up("too few items stand out from the noise")
        return self.over_kept(rows)

    def over_kept(self, rows: csr_array) -> csr_array:
        kept = rows[:, self.head]
        return with_values(kept, np.ones(kept.nnz, np.float32))

    def give_up(self, reason: str) -> None:
        """Keep no item, and tell the user why."""
        self.n_kept, self.chosen, self.personalised = 0, {"kept_items": 0}, False
        self.notices = [
            f"{reason}, so every user gets the list of noisy popularity. "
            "A larger epsilon, or more users, would let it learn."
        ]

    def recount(self, rows: csr_array, budget: Budget) -> None:
        """Release the counts again with the rest of the budget, and weigh both by their shares."""
        share = budget.left
        again = release_counts(rows, budget, share)
        self.item_counts = (1 - share) * self.item_counts + share * again

    def per_item(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each item's count, whether it is kept, and its row of the kept items' vectors."""
        for_all = np.zeros((len(self.item_counts), vectors.shape[1]), np.float32)
        for_all[self.head] = vectors
        return self.item_counts, self.is_kept, for_all

    def for_profiles(self, profiles: csr_array | Histories) -> KeptScorer:
        return KeptScorer.of(self.ranker, profiles)


def release_counts(rows: csr_array, budget: Budget, share: float) -> np.ndarray:
    """Release each item's count. For the user unit, each of a user's n rows is `1 / sqrt(n)`."""
    weights = budget.rounded(unit_rows(rows).data) if budget.unit == USER else None
    counts = np.bincount(rows.indices, weights, rows.shape[1])
    return budget.release(counts, sensitivity=1, share=share)


@dataclass(frozen=True)
class FunctionRanker(KeptRanker):
    """A ranker that scores the kept items by a function, and so cannot be released."""

    function: Callable[[csr_array], np.ndarray]

    def kept_scores(self, profiles: csr_array) -> np.ndarray:
        return self.function(profiles)
