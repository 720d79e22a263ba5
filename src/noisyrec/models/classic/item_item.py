"""Item-item collaborative filtering (Sarwar et al. 2001; Deshpande and Karypis 2004)."""

import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import means_by, with_values
from noisyrec.kernels.classic import Sparse
from noisyrec.models.classic.baselines import Mean
from noisyrec.models.classic.neighbours import Cosines, Neighbourhood, Voters
from noisyrec.parallel import spans
from noisyrec.values import Size

ITEMS_AT_ONCE = 1024


class ItemItem(Neighbourhood):
    """Sums the highest `neighbours` cosines between the target item and the user's items.

    Neighbours are chosen per target, among the `stored_neighbours` best that the target has.
    A target without any is not scored.
    """

    thread_safe = False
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
        self.rows = self.profiles = self._weighted(rows)
        self.limit = neighbours
        self._pruning = (min_common_users, stored_neighbours)

    def _weighted(self, rows: csr_array) -> csr_array:
        return rows

    def for_profiles(self, profiles: csr_array) -> Self:
        other = copy.copy(self)
        other.profiles = self._weighted(profiles)
        return other

    @cached_property
    def _similar(self) -> list[tuple[slice, Sparse]]:
        # Not stored with the model: they are quicker to compute than to write and read.
        cosines, items = Cosines(self.rows.T.tocsr(), *self._pruning), np.arange(self.rows.shape[1])
        return [
            (part, cosines.neighbours(items[part])) for part in spans(len(items), ITEMS_AT_ONCE)
        ]

    def scores(self, users: np.ndarray) -> np.ndarray:
        voters = Voters(self.profiles[users].T.tocsr(), self.limit, self._averages)
        by_item = np.empty((self.rows.shape[1], len(users)), np.float32)
        for targets, neighbours in self._similar:
            voters.score(neighbours, by_item[targets])
        return by_item.T


class CountItemItem(ItemItem):
    """Scores as `ItemItem` does, with cosines of log10(plays)."""

    feedback = "counts"

    def _weighted(self, rows: csr_array) -> csr_array:
        return with_values(rows, np.log10(rows.data))


class RatingItemItem(ItemItem):
    """Predicts the item's mean plus its neighbours' weighted mean of item-centred ratings.

    An item without neighbours gets the prediction of `Mean`.
    """

    feedback = "ratings"
    _averages = True

    def __init__(self, rows: csr_array, random: np.random.Generator, **settings: Any) -> None:
        self.means = means_by(rows.indices, rows.data, rows.shape[1])
        self.fallback = Mean(rows)
        super().__init__(rows, random, **settings)

    def _weighted(self, rows: csr_array) -> csr_array:
        return with_values(rows, rows.data - self.means[rows.indices])

    def for_profiles(self, profiles: csr_array) -> Self:
        other = super().for_profiles(profiles)
        other.fallback = self.fallback.for_profiles(profiles)
        return other

    def scores(self, users: np.ndarray) -> np.ndarray:
        offsets = super().scores(users)
        return np.where(offsets > -np.inf, self.means + offsets, self.fallback.scores(users))
