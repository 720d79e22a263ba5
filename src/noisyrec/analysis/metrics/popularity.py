"""Item popularity, and users' taste for popular items, from all true positives."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from noisyrec.analysis.results.group import HIGH, LOW, MIDDLE
from noisyrec.data.items.item_classes import item_classes

POPULAR_SHARE = 0.2
GROUP_SHARE = 0.2


@dataclass(frozen=True)
class Popularity:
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
        """`U_low` and `U_high` are the fifths of users with the least and most popular profiles.

        That is measured by the share of a profile that is among the most popular fifth of the
        items. Ties at each cut follow the index.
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
    """The mean value of each user's items; NaN for a user with none."""
    with np.errstate(invalid="ignore"):
        return (rows @ item_values) / np.diff(rows.indptr)
