"""EASE (Steck 2019): item-item weights in closed form."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from noisyrec.cost import FLOPS, Cost, DataSize
from noisyrec.models.contract import Model
from noisyrec.models.kept_items import FunctionRanker
from noisyrec.models.scores import Scorer
from noisyrec.parallel import spans
from noisyrec.serving.kept_ranker import KeptScorer
from noisyrec.values import Rate, Size

RIDGES = (10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000)
# Above this share of filled cells, a dense product beats a sparse one.
DENSE_FROM = 0.03
BLOCK_CELLS = 1 << 24
# At the peak of training.
BYTES_PER_ITEM_PAIR = 28


def _is_dense(rows: csr_array) -> bool:
    return rows.nnz > DENSE_FROM * rows.shape[0] * rows.shape[1]


def gram(rows: csr_array) -> np.ndarray:
    """Return the Gram matrix `X'X`: for each two items, the number of users who have both."""
    if not _is_dense(rows):
        from noisyrec.kernels.gram import upper_gram  # Planning needs no numba.

        upper = upper_gram(rows, np.ones(rows.shape[0], np.float32))
        return np.maximum(upper, upper.T)
    total = np.zeros((rows.shape[1],) * 2, np.float32)
    for users in spans(rows.shape[0], max(1, BLOCK_CELLS // rows.shape[1])):
        block = rows[users].toarray()
        total += block.T @ block
    return total


@dataclass(frozen=True)
class ItemWeights:
    """A trained EASE, which scores a user as `profile @ weights`."""

    weights: np.ndarray
    profiles: csr_array
    # For noisy profiles: the chance that the user has each item, given a 0 and given a 1.
    chances: np.ndarray | None = None

    thread_safe = True

    def for_profiles(self, profiles: csr_array) -> "ItemWeights":
        return replace(self, profiles=profiles)

    def scores(self, users: np.ndarray) -> np.ndarray:
        profiles = self.profiles[users]
        if self.chances is not None:
            return np.where(profiles.toarray(), self.chances[1], self.chances[0]) @ self.weights
        return (profiles.toarray() if _is_dense(self.profiles) else profiles) @ self.weights

    def scores_of(self, profiles: csr_array) -> np.ndarray:
        return self.for_profiles(profiles).scores(np.arange(profiles.shape[0]))


class EASE(Model):
    """EASE predicts each item from the others, by the weights `I - P / diag(P)`.

    Here `P = (X'X + ridge I)^-1`. One eigendecomposition of `X'X` serves every ridge.
    """

    deterministic = validates = scores_new_users = True
    private: ClassVar[str | None] = "noisyrec.models.linear.private_ease:PrivateEASE"

    def __init__(
        self,
        rows: csr_array,
        random: np.random.Generator,
        *,
        reg_weight: Rate | None = None,
        max_items: Size | None = None,
    ) -> None:
        """Fit the model. Without a `reg_weight`, each run's validation rows choose the ridge."""
        self._all_rows, self._counts = rows, np.bincount(rows.indices, minlength=rows.shape[1])
        order = np.argsort(-self._counts, kind="stable")
        self._kept = np.argsort(order) < (max_items or len(order))
        self.rows = rows if self._kept.all() else rows[:, order[:max_items]]
        self.ridges = RIDGES if reg_weight is None else (reg_weight,)
        self.values, self.vectors = eigh(self.gram(), driver="evd", overwrite_a=True)

    @classmethod
    def cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        size = _limited(size, settings)
        return Cost(
            size.items**2 * BYTES_PER_ITEM_PAIR / 1e6,
            20 * size.items**2 * (size.items + size.users) / FLOPS,
            f"EASE holds {size.items:,} x {size.items:,} arrays",
            "Keep only the most frequent items with its hyperparameter `max_items`",
        )

    @classmethod
    def scoring_cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        return Cost(seconds=4 * size.test_users * _limited(size, settings).items ** 2 / FLOPS)

    def gram(self) -> np.ndarray:
        return gram(self.rows)

    def weights(self, ridge: float, floor: float = 0) -> np.ndarray:
        """Return the item-item weights, with the Gram matrix's eigenvalues up to `floor` as 0."""
        first = np.searchsorted(self.values, floor, side="right")
        values = self.values[first:]
        halves = self.vectors[:, first:] * np.sqrt(values / (values + np.float32(ridge)))
        # This is I - ridge P.
        weights = halves @ halves.T
        weights /= 1 - weights.diagonal()
        np.fill_diagonal(weights, 0)
        return weights

    def alternatives(self) -> Iterator[tuple[dict[str, float], Scorer]]:
        for settings, scorer in self.solutions():
            if self._kept.all():
                yield settings, scorer
            else:  # The items beyond `max_items` rank last, by their counts.
                ranker = FunctionRanker(self._counts, self._kept, scorer.scores_of)
                yield settings, KeptScorer.of(ranker, self._all_rows)

    def solutions(self) -> Iterator[tuple[dict[str, float], ItemWeights]]:
        """Yield each choice of settings with its model of the kept items."""
        for ridge in self.ridges:
            yield {"reg_weight": ridge}, ItemWeights(self.weights(ridge), self.rows)


def _limited(size: DataSize, settings: Mapping[str, Any]) -> DataSize:
    return replace(size, items=min(size.items, settings["max_items"] or size.items))
