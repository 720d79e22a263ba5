"""How popular items are, who likes the popular ones, and the recall of listing only those."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from noisyrec.analysis.results.keys import HIGH, LOW, MIDDLE
from noisyrec.data.items.item_classes import item_classes
from noisyrec.data.matrix import lengths, pairs

POPULAR_SHARE = 0.2
GROUP_SHARE = 0.2


@dataclass(frozen=True)
class Popularity:
    """How popular each item is, and how popular the items of each user are."""

    # phi: the share of users who have each item.
    items: np.ndarray
    # Gamma: the mean phi of each user's positives.
    profiles: np.ndarray
    groups: np.ndarray
    # Head, mid or tail, for each item.
    classes: np.ndarray

    def among(self, users: np.ndarray) -> "Popularity":
        return replace(self, profiles=self.profiles[users], groups=self.groups[users])

    @classmethod
    def of(cls, positives: csr_array) -> "Popularity":
        """Count the rows, and find the users with the least and the most popular tastes.

        `U_low` and `U_high` are the fifths of the users with the lowest and the highest share of
        their items among the most popular fifth. Ties at each cut follow the index.
        """
        n_users, n_items = positives.shape
        counts = np.bincount(positives.indices, minlength=n_items)
        phi = counts / n_users
        popular = np.zeros(n_items)
        popular[np.argsort(-phi, kind="stable")[: int(POPULAR_SHARE * n_items)]] = 1
        by_taste = np.argsort(mean_over_rows(positives, popular), kind="stable")
        size = int(GROUP_SHARE * n_users)
        groups = np.full(n_users, MIDDLE, dtype=object)
        groups[by_taste[:size]] = LOW
        groups[by_taste[n_users - size :]] = HIGH
        return cls(phi, mean_over_rows(positives, phi), groups, item_classes(counts))


def mean_over_rows(rows: csr_array, item_values: np.ndarray) -> np.ndarray:
    """Return the mean value of each user's items, which is NaN for a user with none."""
    with np.errstate(invalid="ignore"):
        return (rows @ item_values) / np.diff(rows.indptr)


def popularity_recall(train: csr_array, seen: csr_array, test: csr_array, k: int) -> float:
    """Return the mean recall of listing the items with the most rows in `train`.

    A user's list leaves out their items in `seen`, which shares no row with `test`.
    """
    n_items = train.shape[1]
    by_count = np.argsort(-np.bincount(train.indices, minlength=n_items), kind="stable")
    places = np.argsort(by_count)

    def keys(rows: csr_array) -> tuple[np.ndarray, np.ndarray]:
        users, items = pairs(rows)
        return users, users.astype(np.int64) * n_items + places[items]

    masked, (users, wanted) = np.sort(keys(seen)[1]), keys(test)
    masked_above = np.searchsorted(masked, wanted) - seen.indptr[users]
    hits = np.bincount(users, wanted % n_items - masked_above < k, minlength=test.shape[0])
    tested = lengths(test) > 0
    return float(np.mean(hits[tested] / lengths(test)[tested]))
