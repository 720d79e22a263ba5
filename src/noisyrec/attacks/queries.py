"""A trained model, as an attack may query it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import lengths, pairs
from noisyrec.errors import UserError
from noisyrec.models.ranking import FirstItems, HeadScorer
from noisyrec.models.scores import Scorer, checked_scores
from noisyrec.parallel import spans
from noisyrec.serving.ranker import BLOCK_CELLS


@dataclass(frozen=True)
class Queries:
    """What an attack that sees the model is given. docs/attacks.md has an example."""

    scorer: Scorer
    n_items: int
    # The trained model, if it has `for_profiles`.
    trained: Any = None

    @property
    def scores_new_users(self) -> bool:
        return self.trained is not None

    def scores(self, users: np.ndarray) -> np.ndarray:
        """Return a users x items block, with nothing masked. An item without a score has -inf."""
        return checked_scores(self.scorer, np.asarray(users), self.n_items)

    def for_profiles(self, profiles: csr_array) -> "Queries":
        """Return the same model, with row n of `profiles` as its user n."""
        if not self.scores_new_users:
            raise UserError("this model cannot score other profiles. Ask `scores_new_users` first.")
        return replace(self, scorer=self.trained.for_profiles(profiles.copy()))

    def standard_scores(self, cells: csr_array) -> np.ndarray:
        """Return the score of each of `pairs(cells)`, in deviations above its user's mean score.

        An item without a score counts as the user's lowest.
        """
        users, found = np.flatnonzero(lengths(cells)), [np.empty(0)]
        scorer, columns = self.scorer, np.arange(self.n_items)
        if isinstance(scorer, HeadScorer):  # Its own order of the items is quicker.
            columns = np.argsort(scorer.item_order)
            scorer = FirstItems(scorer, self.n_items)
        for block in spans(len(users), max(1, BLOCK_CELLS // self.n_items)):
            at, items = pairs(cells[users[block]])
            scores = checked_scores(scorer, users[block], self.n_items)
            for row, own in enumerate(scores):  # One at a time, in the cache.
                if own.min() == -np.inf:
                    known = own > -np.inf
                    own[~known] = own[known].min() if known.any() else 0
                above = np.subtract(own, own[0], dtype=float)
                above -= above.mean()
                spread = math.sqrt(above @ above / len(above))
                asked = items[slice(*at.searchsorted([row, row + 1]))]
                found.append(above[columns[asked]] / (spread or 1))
        return np.concatenate(found)
