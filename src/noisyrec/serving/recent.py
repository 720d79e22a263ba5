"""The rankers of the two baselines that read time: a user's own items, and recent counts."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from .histories import Histories
from .ranker import Ranker, RankerScorer, padded

# An event's weight falls as a power of its age, so that old habits still count. The lag, in days
# or in rows, keeps one very recent event from outweighing them all.
LAG, POWER = 30, -0.7


@dataclass(frozen=True)
class HistoryRanker(Ranker):
    """A user's own items score by how often and how lately they had them. No other is listed."""

    reads_time: ClassVar[bool] = True

    def scores(self, histories: Histories) -> np.ndarray:
        own = histories.summed((1 + histories.events()[2] / LAG) ** POWER).tocoo()
        scores = np.full(histories.shape, -np.inf, np.float32)
        scores[own.coords] = own.data
        return scores

    def with_items(self, n_items: int, features: csr_array) -> Self:
        return self


@dataclass(frozen=True)
class TrendingRanker(Ranker):
    """Every user gets the items in the order of their recent counts."""

    counts: np.ndarray

    def scores(self, histories: Histories) -> np.ndarray:
        return np.tile(self.counts, (histories.shape[0], 1))

    def with_items(self, n_items: int, features: csr_array) -> Self:
        return replace(self, counts=padded(self.counts, n_items, self.counts.min()))


class TrendingScorer(RankerScorer):
    """All users share one order, so a study need score only as many items as a list can reach."""

    head_size = 0

    @property
    def item_order(self) -> np.ndarray:
        return np.argsort(-self.ranker.counts, kind="stable")

    def first_scores(self, users: np.ndarray, count: int) -> np.ndarray:
        return np.tile(np.sort(self.ranker.counts)[: -count - 1 : -1], (len(users), 1))
