"""Re-ranking lists by popularity class: a greedy search, and each re-ranker's bonus in it.

The re-rankers are calibrated popularity (Abdollahpouri et al. 2021), and the smooth form of xQuAD
for popularity bias (Abdollahpouri et al. 2019).
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array
from scipy.special import rel_entr

from noisyrec.data.items.item_classes import CLASSES, TAIL, item_classes
from noisyrec.data.matrix import pairs

# What an item of each class gets for joining each user's list: f(each class's share of the
# profiles, its count in the lists so far, `Tastes.typical`). All but the last are users x classes.
Bonus = Callable[[np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]


class Tastes:
    """Holds each item's popularity class, and each user's shares of those classes.

    They come from the rows that the server has. Under central DP, all that concerns other users
    comes from the `released_counts` of the items.
    """

    def __init__(self, rows: csr_array, released_counts: np.ndarray | None = None) -> None:
        if released_counts is None:
            totals = np.bincount(rows.indices, minlength=rows.shape[1])
        else:
            # Counts below 0 stay if they can: they cancel the noise of the other rare items.
            totals = released_counts if released_counts.sum() > 0 else released_counts.clip(0)
        self.classes = item_classes(totals)
        everyone = np.bincount(self.classes, totals, len(CLASSES)).clip(0)
        everyone = everyone if everyone.any() else np.ones(len(CLASSES))
        users, items = pairs(rows)
        counts = np.zeros((rows.shape[0], len(CLASSES)))
        np.add.at(counts, (users, self.classes[items]), 1)
        # A user without rows is taken to be like everyone.
        counts[~counts.any(axis=1)] = everyone
        self.shares = counts / counts.sum(axis=1, keepdims=True)
        # The shares to compare a user with, where other users' may not be read.
        self.typical = None if released_counts is None else everyone / everyone.sum()


def rerank(
    users: np.ndarray,
    items: np.ndarray,
    ranks: np.ndarray,
    scores: np.ndarray,
    tastes: Tastes,
    bonus: Bonus,
    weight: float,
    k: int,
) -> np.ndarray:
    """Return each row's new rank. Each of k picks maximises `(1 - weight) score + weight bonus`.

    Scores are scaled to 0..1 per user. A tie goes to the better rank, and the items that are not
    picked follow in their old order.
    """
    if not len(users):
        return ranks
    listed, rows = np.unique(users, return_inverse=True)
    cells, shape = (rows, ranks - 1), (len(listed), ranks.max())
    relevance, classes = np.full(shape, np.nan), np.zeros(shape, np.int64)
    relevance[cells], classes[cells] = scores, tastes.classes[items]
    relevance -= np.nanmin(relevance, axis=1, keepdims=True)
    best = np.nanmax(relevance, axis=1, keepdims=True)
    relevance = np.nan_to_num((1 - weight) * relevance / np.where(best > 0, best, 1), nan=-np.inf)

    free = np.zeros(shape, bool)
    free[cells] = True
    places = np.broadcast_to(k + np.arange(shape[1]), shape).copy()
    counts = np.zeros((len(listed), len(CLASSES)))
    for place in range(min(k, shape[1])):
        by_class = weight * bonus(tastes.shares[listed], counts, tastes.typical)
        gains = np.take_along_axis(by_class, classes, axis=1)
        picking = np.flatnonzero(free.any(axis=1))
        picks = (picking, np.where(free, relevance + gains, -np.inf).argmax(axis=1)[picking])
        places[picks], free[picks] = place, False
        counts[picking, classes[picks]] += 1
    return (places.argsort(axis=1).argsort(axis=1)[cells] + 1).astype(ranks.dtype)


def calibrated(shares: np.ndarray, counts: np.ndarray, typical: np.ndarray | None) -> np.ndarray:
    """Return minus the Jensen-Shannon divergence, in bits, of the profile from the longer list."""
    lists = counts[:, None, :] + np.eye(counts.shape[1])
    lists /= lists.sum(axis=2, keepdims=True)
    profiles = shares[:, None, :]
    middle = (lists + profiles) / 2
    return -(rel_entr(lists, middle) + rel_entr(profiles, middle)).sum(axis=2) / (2 * np.log(2))


def calibrated_niche(
    shares: np.ndarray, counts: np.ndarray, typical: np.ndarray | None
) -> np.ndarray:
    """Calibrate only the lists of the half of the users whose profiles lean most to the tail.

    Calibrating the others' lists costs recall too, and widens the gap between the two. Under
    central DP their median may not be read, and the cut is the leaning of the `typical` shares.
    """
    places = np.arange(shares.shape[1])
    leaning = shares @ places
    # A user without rows has the typical shares, and rounding must not decide their side.
    cut = np.median(leaning) if typical is None else typical @ places + 1e-12
    return calibrated(shares, counts, typical) * (leaning > cut)[:, None]


_IS_TAIL = np.arange(len(CLASSES)) == TAIL
# Head and mid together are the short head.
_SAME_KIND = np.equal.outer(_IS_TAIL, _IS_TAIL)


def xquad(shares: np.ndarray, counts: np.ndarray, typical: np.ndarray | None) -> np.ndarray:
    """Return `P(kind | user) (1 - the kind's share of the list so far)` for each kind of item."""
    return (shares @ _SAME_KIND) * _uncovered(counts)


def xquad_product(shares: np.ndarray, counts: np.ndarray, typical: np.ndarray | None) -> np.ndarray:
    """Apply `xquad`'s second factor once for each listed item, as in the paper's Equation 4."""
    return (shares @ _SAME_KIND) * _uncovered(counts) ** counts.sum(axis=1, keepdims=True)


def _uncovered(counts: np.ndarray) -> np.ndarray:
    return 1 - (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)) @ _SAME_KIND
