"""Perturbing only the rows that give a user's group away (Müllner et al.'s MetaTargetedDP)."""

from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from noisyrec.data.groups import NA
from noisyrec.data.matrix import from_pairs, lengths, pairs, positions, union
from noisyrec.privacy.mechanisms.one_bit import one_bit
from noisyrec.values import Real


def targeted(
    rows: csr_array,
    epsilon: float,
    random: np.random.Generator,
    *,
    groups: np.ndarray,
    attribute: str = "gender",
    beta: Annotated[Real, Field(ge=0, le=1)] = 0.3,
) -> csr_array:
    """Keep a user's `ceil(beta n)` least stereotypical rows, and pass the others through one-bit.

    `groups` has each user's value of `attribute`. Ties fall at random, and so do the rows of a
    user whose group is unknown. Untouched rows have no DP, so there is no guarantee.
    """
    users, items = pairs(rows)
    shuffled = random.permutation(rows.nnz)
    order = shuffled[np.lexsort((stereotypicality(rows, groups)[shuffled], users[shuffled]))]
    untouched = np.empty(rows.nnz, bool)
    # Rounded first: in floating point, 0.28 x 25 is a little above 7.
    untouched[order] = positions(users) < np.ceil(np.round(beta * lengths(rows), 9))[users]
    kept, others = (
        from_pairs(users[part], items[part], rows.shape) for part in (untouched, ~untouched)
    )
    return union(kept, one_bit(others, epsilon, random))


def stereotypicality(rows: csr_array, groups: np.ndarray) -> np.ndarray:
    """Return `(a - b) / max(a, b)` for each row, and 0 where the user's group is unknown.

    `a` is the item's share of the rows of the user's group, and `b` its share of the other groups'.
    """
    users, items = pairs(rows)
    known = (groups != NA)[users]
    group, items = np.unique(groups, return_inverse=True)[1][users[known]], items[known]
    _, cell, counts = np.unique(
        group * rows.shape[1] + items, return_inverse=True, return_counts=True
    )
    own, own_total = counts[cell], np.bincount(group)[group]
    a = own / own_total
    b = (np.bincount(items)[items] - own) / np.maximum(len(items) - own_total, 1)
    values = np.zeros(rows.nnz)
    values[known] = (a - b) / np.maximum(a, b)
    return values
