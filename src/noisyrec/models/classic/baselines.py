"""Popularity, and the mean rating with its biases."""

import copy

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import means_by, pairs
from noisyrec.models.contract import Model


class Popular(Model):
    """Scores an item by its number of users, or of plays. One without rows is not scored."""

    deterministic = scores_new_users = True
    personalised = False

    def __init__(self, rows: csr_array, random: np.random.Generator) -> None:
        totals = np.bincount(rows.indices, rows.data, rows.shape[1])
        self.totals = np.where(totals > 0, totals, -np.inf)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return np.broadcast_to(self.totals, (len(users), len(self.totals)))

    def for_profiles(self, profiles: csr_array) -> "Popular":
        return self


class MostPlayed(Popular):
    feedback = "counts"


class Mean(Model):
    """Predicts the global mean plus an item's bias plus a user's bias, without damping.

    Item biases come first, and user biases from what is left. Either is 0 without rows.
    """

    deterministic = scores_new_users = True
    personalised = False
    feedback = "ratings"

    def __init__(self, rows: csr_array, random: np.random.Generator | None = None) -> None:
        overall = rows.data.mean(dtype=np.float64)
        self.of_items = overall + means_by(rows.indices, rows.data - overall, rows.shape[1])
        self.of_users = self._user_biases(rows)

    def _user_biases(self, rows: csr_array) -> np.ndarray:
        users, items = pairs(rows)
        return means_by(users, rows.data - self.of_items[items], rows.shape[0])

    def for_profiles(self, profiles: csr_array) -> "Mean":
        other = copy.copy(self)
        other.of_users = self._user_biases(profiles)
        return other

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.of_users[users, None] + self.of_items
