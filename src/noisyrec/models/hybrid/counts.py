"""Hybrid's item counts: the sum of the rows' weights, and its two releases."""

import numpy as np

from noisyrec.data.matrix import pairs
from noisyrec.models.hybrid.denoising import likely_counts
from noisyrec.models.kept_items import count_share, within_norm_1
from noisyrec.privacy.budgets.budget import INTERACTION, USER, Budget
from noisyrec.serving.histories import Histories

# The sensitivity of a sum in which each user's part has a norm of at most 1, whatever their rows.
PER_USER = {USER: 1.0, INTERACTION: 2.0}
# Counts whose norm is this many deviations of the noise take half of the largest share.
COUNTS_SIGNAL = {USER: 100, INTERACTION: 200}


def item_counts(histories: Histories, weights: np.ndarray, budget: Budget) -> np.ndarray:
    """Add up the rows' weights by item. For the user unit, a user's are cut to a norm of 1."""
    users, items = pairs(histories.rows)
    parts = within_norm_1(users, weights) if budget.unit == USER else weights
    return np.bincount(items, budget.rounded(parts), histories.shape[1]).astype(np.float64)


def release_counts(
    histories: Histories, weights: np.ndarray, budget: Budget, max_share: float
) -> tuple[np.ndarray, np.ndarray]:
    """Release the counts twice, and return the mean of both releases and the likely counts.

    The weaker the first release's signal, the less sweeps could find, and the more of the
    `max_share` the second release takes.
    """
    total = item_counts(histories, weights, budget)
    first = max_share * count_share(budget.users(histories.rows), budget)
    released = budget.release(total, sensitivity=1, share=first)
    signal = np.linalg.norm(likely_counts(released, budget.noise(first))) / budget.noise()
    both = max_share * min(1 / (1 + signal / COUNTS_SIGNAL[budget.unit]), 0.9)
    second = max(both - first, 0.001)
    released = first * released + second * budget.release(total, sensitivity=1, share=second)
    released /= first + second
    return released, likely_counts(released, budget.noise(first + second))
