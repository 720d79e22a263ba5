"""User-user collaborative filtering (Resnick et al. 1994; Herlocker et al. 2002)."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import means_by, pairs, with_values
from noisyrec.models.classic.baselines import Mean
from noisyrec.models.classic.neighbours import Cosines, Voters
from noisyrec.parallel import spans

# Each has a neighbour list as long as the number of users.
USERS_AT_ONCE = 32


class UserUser:
    """The sum of the highest `neighbours` cosines among the users who have the target.

    A target that no similar user has is not scored.
    """

    thread_safe = True
    _averages = False

    def __init__(self, rows: csr_array, random: np.random.Generator, *, neighbours: int) -> None:
        self.rows, self.limit = rows, neighbours

    @cached_property
    def _prepared(self) -> tuple[Cosines, Voters]:
        return Cosines(self.rows), Voters(self.rows, self.limit, self._averages)

    def scores(self, users: np.ndarray) -> np.ndarray:
        cosines, voters = self._prepared
        scores = np.empty((len(users), self.rows.shape[1]), np.float32)
        for part in spans(len(users), USERS_AT_ONCE):
            voters.score(cosines.neighbours(users[part]), scores[part])
        return scores


class RatingUserUser(UserUser):
    """The user's mean + the neighbours' weighted mean of user-centred ratings; else `Mean`."""

    _averages = True

    def __init__(self, rows: csr_array, random: np.random.Generator, *, neighbours: int) -> None:
        users, _ = pairs(rows)
        self.means = means_by(users, rows.data, rows.shape[0])
        self.fallback = Mean(rows)
        centred = with_values(rows, rows.data - self.means[users])
        super().__init__(centred, random, neighbours=neighbours)

    def scores(self, users: np.ndarray) -> np.ndarray:
        offsets = super().scores(users)
        predicted = self.means[users, None] + offsets
        return np.where(offsets > -np.inf, predicted, self.fallback.scores(users))
