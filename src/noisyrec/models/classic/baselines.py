"""Popularity, and the mean rating with its biases."""

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import means_by, pairs


class Popular:
    """The sum of an item's values: its users, or its plays. One without rows is not scored."""

    def __init__(self, rows: csr_array, random: np.random.Generator) -> None:
        totals = np.bincount(rows.indices, rows.data, rows.shape[1])
        self.totals = np.where(totals > 0, totals, -np.inf)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return np.broadcast_to(self.totals, (len(users), len(self.totals)))


class Mean:
    """Global mean + item bias + user bias, without damping.

    Item biases come first, and user biases from what is left. Either is 0 without rows.
    """

    def __init__(self, rows: csr_array, random: np.random.Generator | None = None) -> None:
        users, items = pairs(rows)
        overall = rows.data.mean(dtype=np.float64)
        self.of_items = overall + means_by(items, rows.data - overall, rows.shape[1])
        self.of_users = means_by(users, rows.data - self.of_items[items], rows.shape[0])

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.of_users[users, None] + self.of_items
