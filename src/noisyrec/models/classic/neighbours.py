"""Collaborative filtering by the nearest items, or by the nearest users.

Item-item follows Sarwar et al. 2001, and Deshpande and Karypis 2004. User-user follows Resnick et
al. 1994, and Herlocker et al. 2002.
"""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, vstack

from noisyrec.cost import Cost, DataSize
from noisyrec.data.matrix import means_by, pairs, resized, with_values
from noisyrec.kernels.classic import ROUNDING, Sparse, similar, sum_best
from noisyrec.models.classic.baselines import Mean
from noisyrec.models.contract import Model
from noisyrec.parallel import spans
from noisyrec.values import Size

# Each one's list of neighbours can be as long as the number of items, or of users.
ITEMS_AT_ONCE, USERS_AT_ONCE = 1024, 32


def _sparse(matrix: csr_array) -> Sparse:
    starts, columns = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
    return starts, columns, matrix.data.astype(np.float64)


class Cosines:
    """Finds, for a row of a matrix, the other rows that have a cosine above 0 with it.

    A stored entry of 0 still counts as a column that two rows share.
    """

    def __init__(self, vectors: csr_array, min_shared: int = 1, most: int | None = None) -> None:
        self._rows, self._transposed = _sparse(vectors), _sparse(vectors.T.tocsr())
        norms = np.sqrt(np.bincount(pairs(vectors)[0], self._rows[2] ** 2, vectors.shape[0]))
        self._scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > ROUNDING)
        self._min_shared, self._most = min_shared, most

    def neighbours(self, rows: np.ndarray) -> Sparse:
        """Return each row's `most` similar other rows, best first, and ties by number."""
        scratch = [np.zeros(len(self._scales), kind) for kind in (float, np.int32, np.uint32)]
        given = (self._rows, self._transposed, self._scales, self._min_shared, tuple(scratch))
        lists = [np.sort(similar(row, *given))[: self._most].copy() for row in rows]
        keys = np.concatenate(lists)
        similarities = (~(keys >> np.uint64(32)).astype(np.uint32)).view(np.float32)
        starts = np.cumsum([0, *map(len, lists)]).astype(np.uint64)
        return starts, keys.astype(np.uint32), similarities


class Neighbourhood(Model):
    """The base of the neighbourhood models, which only keep their rows and do all work in scoring.

    The neighbours' votes are averaged if they are ratings, and summed otherwise.
    """

    deterministic = scores_new_users = True
    rows: csr_array
    # The rows of the users who are scored. They are `rows` itself, unless `for_profiles` gave some.
    profiles: csr_array

    def for_profiles(self, profiles: csr_array) -> Self:
        other = copy.copy(self)
        other.profiles = profiles
        return other

    def __getstate__(self) -> dict[str, Any]:
        # The similarities would make each stored run ten times as large, and are soon computed.
        return {name: value for name, value in vars(self).items() if name != "_prepared"}

    def _weighted(self, rows: csr_array) -> csr_array:
        """Return the rows with the values that the cosines and the votes are taken from."""
        return rows

    def _or_mean(self, predicted: np.ndarray, users: np.ndarray) -> np.ndarray:
        """Fill in the prediction of `Mean` wherever no neighbour has voted."""
        fallback = self._mean.for_profiles(self.profiles[users]).scores(np.arange(len(users)))
        return np.where(predicted > -np.inf, predicted, fallback)

    @cached_property
    def _mean(self) -> Mean:
        return Mean(self.rows)

    @classmethod
    def scoring_cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        similarities = min(size.items**2, 20 * size.rows)
        return Cost(1000 + similarities * 1e-5, size.test_users * size.rows * 1.6e-8)


class ItemItem(Neighbourhood):
    """Sums the highest `neighbours` cosines between the target item and the user's items.

    Neighbours are chosen per target, among the `stored_neighbours` best that the target has.
    A target without any is not scored.
    """

    # Each block of users reads all the similarities.
    block_cells = 1 << 26

    def __init__(
        self,
        rows: csr_array,
        random: np.random.Generator,
        *,
        neighbours: Size = 20,
        stored_neighbours: Size | None = None,
        min_common_users: Size = 1,
    ) -> None:
        self.rows = self.profiles = rows
        self.limit, self._pruning = neighbours, (min_common_users, stored_neighbours)

    def for_profiles(self, profiles: csr_array) -> Self:
        other = super().for_profiles(profiles)
        other._prepared = self._prepared  # The items' cosines do not depend on who is scored.
        return other

    @cached_property
    def _prepared(self) -> list[tuple[slice, Sparse]]:
        cosines = Cosines(self._weighted(self.rows).T.tocsr(), *self._pruning)
        items = np.arange(self.rows.shape[1])
        return [(at, cosines.neighbours(items[at])) for at in spans(len(items), ITEMS_AT_ONCE)]

    def scores(self, users: np.ndarray) -> np.ndarray:
        votes = _sparse(self._weighted(self.profiles[users]).T.tocsr())
        by_item = np.empty((self.rows.shape[1], len(users)), np.float32)
        for targets, neighbours in self._prepared:
            sum_best(neighbours, votes, self.limit, self.feedback == "ratings", by_item[targets])
        return by_item.T


class CountItemItem(ItemItem):
    """Scores as `ItemItem` does, with cosines of log10(plays)."""

    feedback = "counts"

    def _weighted(self, rows: csr_array) -> csr_array:
        return with_values(rows, np.log10(rows.data))


class RatingItemItem(ItemItem):
    """Predicts the item's mean plus its neighbours' weighted mean of item-centred ratings."""

    feedback = "ratings"

    @cached_property
    def _item_means(self) -> np.ndarray:
        return means_by(self.rows.indices, self.rows.data, self.rows.shape[1])

    def _weighted(self, rows: csr_array) -> csr_array:
        return with_values(rows, rows.data - self._item_means[rows.indices])

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self._or_mean(self._item_means + super().scores(users), users)


class UserUser(Neighbourhood):
    """Sums the highest `neighbours` cosines among the users who have the target item.

    A target that no similar user has is not scored.
    """

    thread_safe = True

    def __init__(
        self, rows: csr_array, random: np.random.Generator, *, neighbours: Size = 30
    ) -> None:
        self.rows = self.profiles = rows
        self.limit = neighbours

    @cached_property
    def _prepared(self) -> tuple[Cosines, Sparse, int]:
        """The users' cosines and votes, and the row among them of the first user who is scored."""
        known = self._weighted(self.rows)
        if self.profiles is self.rows:
            return Cosines(known), _sparse(known), 0
        # Other profiles follow the known users, and have no vote.
        everyone = vstack([known, self._weighted(self.profiles)], format="csr")
        return Cosines(everyone), _sparse(resized(known, everyone.shape)), known.shape[0]

    def scores(self, users: np.ndarray) -> np.ndarray:
        cosines, votes, first = self._prepared
        scores = np.empty((len(users), self.rows.shape[1]), np.float32)
        for part in spans(len(users), USERS_AT_ONCE):
            neighbours = cosines.neighbours(first + users[part])
            sum_best(neighbours, votes, self.limit, self.feedback == "ratings", scores[part])
        return scores


class RatingUserUser(UserUser):
    """Predicts the user's mean plus their neighbours' weighted mean of user-centred ratings."""

    feedback = "ratings"

    def _weighted(self, rows: csr_array) -> csr_array:
        return with_values(rows, rows.data - _user_means(rows)[pairs(rows)[0]])

    def scores(self, users: np.ndarray) -> np.ndarray:
        means = _user_means(self.profiles[users])
        return self._or_mean(means[:, None] + super().scores(users), users)


def _user_means(rows: csr_array) -> np.ndarray:
    return means_by(pairs(rows)[0], rows.data, rows.shape[0])
