"""Accuracy per user, from the ranks of their held-out items. Every held-out item is relevant."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from noisyrec.data.matrix import positions


@dataclass(frozen=True)
class HeldOut:
    """The ranks that a model gave to users' held-out items, ordered by user and then by rank.

    A rank counts from 1, and is inf for an item that the model could not score.
    """

    users: np.ndarray
    ranks: np.ndarray
    n_users: int

    @classmethod
    def of(cls, users: np.ndarray, ranks: np.ndarray, n_users: int) -> "HeldOut":
        order = np.lexsort((ranks, users))
        return cls(users[order], ranks[order], n_users)

    @property
    def ideal_ranks(self) -> np.ndarray:
        return positions(self.users) + 1

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        """Return each user's sum of `values`, or without them the user's number of items."""
        return np.bincount(self.users, values, self.n_users)


def recall(held: HeldOut, k: int) -> np.ndarray:
    """Return the share of each user's held-out items that are in their top k."""
    return held.total(held.ranks <= k) / held.total()


def ndcg(held: HeldOut, k: int) -> np.ndarray:
    """Return each user's sum of `1 / log2(1 + rank)` over hits, as a share of the best possible."""
    actual, ideal = (
        held.total((ranks <= k) / np.log2(1 + ranks)) for ranks in (held.ranks, held.ideal_ranks)
    )
    return actual / ideal


def average_precision(held: HeldOut, k: int) -> np.ndarray:
    """Return each user's sum of the precisions at their hits, over min(k, held-out items)."""
    precisions = (held.ranks <= k) * held.ideal_ranks / held.ranks
    return held.total(precisions) / np.minimum(held.total(), k)


def reciprocal_rank(held: HeldOut, k: int) -> np.ndarray:
    """Return one over the rank of each user's first held-out item, however far down it is."""
    return held.total((held.ideal_ranks == 1) / held.ranks)


def main_metric(protocol: str) -> str:
    """Return the metric by which the paper that uses this protocol judges accuracy."""
    return "mrr" if protocol in ("user-folds", "item-folds") else "recall"


ACCURACY: dict[str, Callable[[HeldOut, int], np.ndarray]] = {
    "recall": recall,
    "ndcg": ndcg,
    "map": average_precision,
    "mrr": reciprocal_rank,
}
