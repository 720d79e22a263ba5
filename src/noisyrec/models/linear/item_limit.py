"""A model that knows only the most frequent items. The others rank last, by their counts."""

import copy
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.models.kept_items import KeptItemsModel


class ItemLimit(KeptItemsModel):
    thread_safe = True

    def __init__(self, rows: csr_array, max_items: int) -> None:
        self._rank(np.bincount(rows.indices, minlength=rows.shape[1]))
        self.rows, self.n_kept = rows, max_items
        # It scores profiles over the kept items.
        self.inner: Any = None

    def around(self, inner: Any) -> "ItemLimit":
        other = copy.copy(self)
        other.inner = inner
        return other

    def kept_scores(self, profiles: csr_array) -> np.ndarray:
        return self.inner.for_profiles(profiles).scores(np.arange(profiles.shape[0]))

    @property
    def item_order(self) -> np.ndarray:
        return self.order

    @property
    def head_size(self) -> int:
        return self.n_kept

    def first_scores(self, users: np.ndarray, count: int) -> np.ndarray:
        return self.for_profiles(self.rows[users]).first_scores(np.arange(len(users)), count)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.for_profiles(self.rows[users]).scores(np.arange(len(users)))
