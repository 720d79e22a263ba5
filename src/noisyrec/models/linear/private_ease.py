"""EASE on a noised Gram matrix, after McSherry and Mironov 2009."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from noisyrec.cost import FLOPS, Cost, DataSize
from noisyrec.data.matrix import lengths
from noisyrec.models.kept_items import MAX_ITEMS, KeptItemsModel
from noisyrec.privacy.budgets.budget import INTERACTION, USER, Budget
from noisyrec.serving.kept_ranker import EaseRanker
from noisyrec.values import Rate, Size

SENSITIVITY = {USER: 1.0, INTERACTION: math.sqrt(2)}
MARGIN = 1.2


def weighted_gram(rows: csr_array, budget: Budget) -> np.ndarray:
    """Return the sum of each user's `w x x'` above the diagonal, where x is their row of n items.

    For the user unit, `w = 1 / sqrt(n (n - 1))` gives those cells a norm of 1. For an interaction,
    `w = 1 / sqrt(n)`: one more row adds 2n cells, whose squares sum to `2 - 2 / (n + 1)`, and
    lowers the others by squares that sum to less than `1 / (n + 1)`.
    """
    from noisyrec.kernels.gram import upper_gram  # Planning needs no numba.

    n = np.maximum(lengths(rows), 2).astype(np.float64)
    weights = budget.rounded(1 / np.sqrt(n * (n - 1) if budget.unit == USER else n))
    gram = upper_gram(rows, weights)
    np.fill_diagonal(gram, 0)
    return gram


def release_gram(rows: csr_array, budget: Budget, share: float) -> tuple[np.ndarray, float]:
    """Release `weighted_gram`, and return it with the deviation of a cell's noise.

    One triangle is enough. It holds half of the squares of any change.
    """
    sensitivity, n_items = SENSITIVITY[budget.unit] / math.sqrt(2), rows.shape[1]
    upper, gram = np.tri(n_items, k=-1, dtype=bool).T, np.zeros((n_items, n_items), np.float32)
    total = weighted_gram(rows, budget)[upper]
    gram[upper] = budget.release(total, sensitivity=sensitivity, share=share)
    return gram + gram.T, sensitivity * budget.noise(share)


def denoised(gram: np.ndarray, deviation: float) -> tuple[np.ndarray, np.ndarray]:
    """Find the eigenvalues and vectors that stand out from noise of `deviation / sqrt(2)` a cell.

    Noise alone has eigenvalues up to `2 e`. It moves a true one from l to `l + e^2 / l`, and leaves
    `1 - (e / l)^2` of its direction (Benaych-Georges and Nadakuditi 2011).
    """
    edge = deviation * math.sqrt(len(gram) / 2)
    seen, vectors = eigh(gram, subset_by_value=(2 * edge, np.inf), driver="evr")
    true = (seen + np.sqrt(np.maximum(seen.astype(np.float64) ** 2 - 4 * edge**2, 0))) / 2
    return true - edge**2 / true, vectors


def patterns(gram: np.ndarray, deviation: float) -> tuple[np.ndarray, np.ndarray]:
    """Denoise a Gram matrix that lacks its diagonal, by filling that in from the other cells."""
    np.fill_diagonal(gram, 0)
    values, vectors = denoised(gram, deviation)
    np.fill_diagonal(gram, vectors**2 @ values)
    return denoised(gram, deviation)


class PrivateEASE(KeptItemsModel):
    """EASE under central DP. Its ridge is `ridge_share` times the largest eigenvalue."""

    units = (USER, INTERACTION)
    # A user's k rows move the counts by sqrt(k), and the Gram matrix by sqrt(k - 1).
    group_exponent = 0.5
    rounds_parts = True

    def __init__(
        self,
        rows: csr_array,
        random: np.random.Generator,
        *,
        budget: Budget,
        max_items: Size | None = None,
        ridge_share: Rate = 0.01,
    ) -> None:
        kept = self.keep_items(rows, budget, max_items, MARGIN * SENSITIVITY[budget.unit])
        self.halves = np.zeros((0, 0))
        if self.n_kept:
            self._fit(kept, budget, ridge_share)
        else:
            self.recount(rows, budget)
        self.ranker = EaseRanker(*self.per_item(self.halves))

    def _fit(self, kept: csr_array, budget: Budget, ridge_share: float) -> None:
        gram, noise = release_gram(kept, budget, budget.left)
        values, vectors = patterns(gram, noise * math.sqrt(2))
        if not len(values):
            self.give_up("no pattern among the items stands out from the noise")
            return
        ridge = ridge_share * values.max()
        # EASE's weights are `halves halves'`, each column over 1 minus its diagonal cell.
        self.halves = (vectors * np.sqrt(values / (values + ridge))).astype(np.float32)
        self.chosen = {**self.chosen, "rank": len(values), "reg_weight": float(ridge)}

    @classmethod
    def cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        items = min(size.items, settings.get("max_items") or MAX_ITEMS)
        pairs = 4 * size.rows * min(size.rows / max(size.users, 1), items)
        return Cost(
            (40 * items**2 + 40 * size.rows) / 1e6,
            (20 * items**3 + 200 * pairs) / FLOPS,
            f"private EASE holds up to {items:,} x {items:,} arrays",
            "Lower `max_items`",
        )
