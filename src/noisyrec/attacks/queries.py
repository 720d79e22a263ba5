"""A trained model, as an attack may query it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import lengths, pairs
from noisyrec.parallel import spans

BLOCK_CELLS = 1 << 22


@dataclass(frozen=True)
class Queries:
    scorer: Any
    n_items: int
    # Whether `for_profiles` may be called.
    scores_new_users: bool

    def scores(self, users: np.ndarray) -> np.ndarray:
        """A users x items block, with nothing masked. An item that has no score has -inf."""
        return self.scorer.scores(users)

    def for_profiles(self, profiles: csr_array) -> "Queries":
        """The same model, whose user n has row n of `profiles`."""
        return replace(self, scorer=self.scorer.for_profiles(profiles))

    def standard_scores(self, cells: csr_array) -> np.ndarray:
        """For `pairs(cells)`: standard deviations above the user's mean over the catalogue.

        An item without a score counts as the user's lowest.
        """
        users, found = np.flatnonzero(lengths(cells)), [np.empty(0)]
        for block in spans(len(users), max(1, BLOCK_CELLS // self.n_items)):
            scores = self.scores(users[block]).astype(float)
            known = scores > -np.inf
            lowest = scores.min(axis=1, where=known, initial=np.inf, keepdims=True)
            scores = np.where(known, scores - lowest, 0)
            spread = scores.std(axis=1)
            at, items = pairs(cells[users[block]])
            above = scores[at, items] - scores.mean(axis=1)[at]
            found.append(above / np.where(spread > 0, spread, 1)[at])
        return np.concatenate(found)
