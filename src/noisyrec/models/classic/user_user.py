"""User-user collaborative filtering (Resnick et al. 1994; Herlocker et al. 2002)."""

import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, vstack

from noisyrec.data.matrix import means_by, pairs, with_values
from noisyrec.models.classic.baselines import Mean
from noisyrec.models.classic.neighbours import Cosines, Neighbourhood, Voters
from noisyrec.parallel import spans
from noisyrec.values import Size

# Each has a neighbour list as long as the number of users.
USERS_AT_ONCE = 32


class UserUser(Neighbourhood):
    """Sums the highest `neighbours` cosines among the users who have the target item.

    A target that no similar user has is not scored.
    """

    thread_safe = True

    def __init__(
        self, rows: csr_array, random: np.random.Generator, *, neighbours: Size = 30
    ) -> None:
        self.voters = self.rows = self._weighted(rows)
        self.limit = neighbours
        # The row of the first user who is scored.
        self._first = 0

    def _weighted(self, rows: csr_array) -> csr_array:
        return rows

    def for_profiles(self, profiles: csr_array) -> Self:
        """Append the profiles to the known users, without letting them vote."""
        other = copy.copy(self)
        vars(other).pop("_prepared", None)
        other.rows = vstack([self.rows, self._weighted(profiles)], format="csr")
        other.voters = vstack([self.voters, csr_array(profiles.shape)], format="csr")
        other._first = self.rows.shape[0]
        return other

    @cached_property
    def _prepared(self) -> tuple[Cosines, Voters]:
        return Cosines(self.rows), Voters(self.voters, self.limit, self._averages)

    def scores(self, users: np.ndarray) -> np.ndarray:
        cosines, voters = self._prepared
        scores = np.empty((len(users), self.rows.shape[1]), np.float32)
        for part in spans(len(users), USERS_AT_ONCE):
            voters.score(cosines.neighbours(self._first + users[part]), scores[part])
        return scores


class RatingUserUser(UserUser):
    """Predicts the user's mean plus their neighbours' weighted mean of user-centred ratings.

    An item that no neighbour has gets the prediction of `Mean`.
    """

    feedback = "ratings"
    _averages = True

    def __init__(self, rows: csr_array, random: np.random.Generator, **settings: Any) -> None:
        self.means, self.fallback = _means(rows), Mean(rows)
        super().__init__(rows, random, **settings)

    def _weighted(self, rows: csr_array) -> csr_array:
        return with_values(rows, rows.data - _means(rows)[pairs(rows)[0]])

    def for_profiles(self, profiles: csr_array) -> Self:
        other = super().for_profiles(profiles)
        other.means, other.fallback = _means(profiles), self.fallback.for_profiles(profiles)
        return other

    def scores(self, users: np.ndarray) -> np.ndarray:
        offsets = super().scores(users)
        predicted = self.means[users, None] + offsets
        return np.where(offsets > -np.inf, predicted, self.fallback.scores(users))


def _means(rows: csr_array) -> np.ndarray:
    return means_by(pairs(rows)[0], rows.data, rows.shape[0])
