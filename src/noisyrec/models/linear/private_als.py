"""Private ALS, after Chien et al. 2021. Only the item vectors are released."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from noisyrec.cost import FLOPS, Cost, DataSize
from noisyrec.data.matrix import lengths
from noisyrec.models.kept_items import MAX_ITEMS, KeptItemsModel, power
from noisyrec.models.linear.ials import Confidence, LeastSquares
from noisyrec.parallel import spans
from noisyrec.privacy.budgets.budget import USER, Budget
from noisyrec.serving.kept_ranker import AlsRanker
from noisyrec.values import Size, Width

MARGIN = 1.0
MAX_DIMENSION = 64
# The early sweeps only find the directions, and the last one's noise stays in the model.
SWEEP_SHARES = np.array([1, 1, 1, 1, 2, 8])
# Of a sweep's share.
GRAM_SHARE = 0.03


class PrivateALS(KeptItemsModel):
    """iALS under central DP, for the user unit.

    Each sweep solves the users' vectors u exactly, and scales them to a norm of 1. It then releases
    `U'U` and, for each item, the sum of its users' `u / sqrt(n)`. Each has a sensitivity of 1.
    Chien et al. release each item's sum of `u u'` too; here it is estimated from those two and the
    counts, which gives better lists than paying for it.
    """

    units = (USER,)
    rounds_parts = True

    def __init__(
        self,
        rows: csr_array,
        random: np.random.Generator,
        *,
        budget: Budget,
        max_items: Size | None = None,
        confidence: Confidence = 5.0,
        private_dimension: Width | None = None,
    ) -> None:
        kept = self.keep_items(rows, budget, max_items, MARGIN)
        if not self.n_kept:
            self.recount(rows, budget)
            self.ranker = AlsRanker(*self.per_item(np.zeros((0, 0))), confidence)
            return
        n_users, counts = budget.users(rows), self.item_counts[self.head]
        by_rule = min(max(round(math.sqrt(power(n_users, budget)) / 6), 2), MAX_DIMENSION)
        width = min(private_dimension or by_rule, self.n_kept)
        self.chosen = {**self.chosen, "private_dimension": width}
        self.confidence = confidence
        self.items = counts[:, None] * random.normal(0, 0.3, (self.n_kept, width))
        self.items[:, 0] = counts
        roots = np.sqrt(np.maximum(lengths(kept), 1))[:, None]
        for share in budget.left * SWEEP_SHARES / SWEEP_SHARES.sum():
            users = self._solver().solve(kept).astype(np.float64)
            users /= np.maximum(np.linalg.norm(users, axis=1, keepdims=True), 1e-30)
            gram = budget.release(
                _outer_sum(users, budget), sensitivity=1, share=share * GRAM_SHARE
            )
            total = kept.T @ budget.rounded(users / roots)
            sums = budget.release(total, sensitivity=1, share=share * (1 - GRAM_SHARE))
            floor = budget.noise(share * GRAM_SHARE)
            self.items = _item_vectors(sums, gram, floor, counts, n_users, confidence)
        self.ranker = AlsRanker(*self.per_item(self.items), confidence)

    def _solver(self) -> LeastSquares:
        """Return the users' solver. Its ridge is `V'V`'s mean eigenvalue, so any scale fits."""
        ridge = float(np.square(self.items).sum()) / self.items.shape[1]
        return LeastSquares(self.items, self.confidence, ridge)

    @classmethod
    def cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        items = min(size.items, settings.get("max_items") or MAX_ITEMS)
        width = min(settings.get("private_dimension") or MAX_DIMENSION, items)
        return Cost(
            (32 * (size.users + items) * width + 60 * size.rows) / 1e6,
            len(SWEEP_SHARES) * 300 * size.rows * width / FLOPS,
            f"private iALS holds vectors of {width:,} numbers for {size.users:,} users",
            "Lower `private_dimension`",
        )


def _outer_sum(users: np.ndarray, budget: Budget) -> np.ndarray:
    """Return the sum of each user's `u u'`, rounded as the budget asks."""
    if not budget.scale:
        return users.T @ users
    blocks = (users[block] for block in spans(len(users), 64))
    return np.sum(
        [budget.rounded(one[:, :, None] * one[:, None]).sum(axis=0) for one in blocks], axis=0
    )


def _item_vectors(
    sums: np.ndarray,
    gram: np.ndarray,
    floor: float,
    counts: np.ndarray,
    n_users: float,
    confidence: float,
) -> np.ndarray:
    """Solve `((confidence - 1) A + G + ridge I) v = b` for each item, from released values alone.

    An item's users are taken to spread around their mean `b / count` as all users do around
    theirs, so `A = count C + b b' / count`. With one basis for G and C, that is a division.
    """
    values, axes = np.linalg.eigh((gram + gram.T) / 2)
    moments = (axes * np.maximum(values, floor)) @ axes.T
    moments /= np.trace(moments)
    mean = sums.sum(axis=0) / counts.sum()
    # The sum of the users' weights 1 / sqrt(n), if all had the same n.
    mass = 0.8 * n_users * min(n_users / counts.sum(), 1)
    shared = mass * (moments + np.eye(len(mean)) / len(mean))
    spreads, basis = eigh(moments - 0.9 * np.outer(mean, mean), shared)
    sums = sums @ basis
    solved = sums / (1 + (confidence - 1) * np.outer(counts, np.maximum(spreads, 0)))
    # Sherman and Morrison's formula adds `b b' / count`.
    solved /= (1 + (confidence - 1) * (sums * solved).sum(axis=1) / counts)[:, None]
    vectors = solved @ basis.T
    return vectors / np.abs(vectors).max()
