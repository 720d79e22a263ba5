"""The one-bit mechanism (Ding et al. 2017), as Müllner et al. 2024 apply it to implicit data."""

import math

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import from_pairs, pairs
from noisyrec.privacy.mechanism import Traits


def analytic_epsilon(epsilon: float, profile_size: int, catalogue_size: int) -> float:
    """What one item's presence in the output reveals: about `epsilon + ln((I - n) / n)`.

    The output's size reveals more, so this is a lower bound on the loss.
    """
    others = profile_size - 1
    drawn = min(others / (catalogue_size - others), 1)
    # Kept with probability p, against added with probability drawn (1 - p).
    return epsilon - math.log(drawn) if drawn else math.inf


@Traits(analytic=analytic_epsilon, spares_validation_rows=True)
def one_bit(rows: csr_array, epsilon: float, random: np.random.Generator) -> csr_array:
    """Keep each positive with probability `p = e^eps / (e^eps + 1)`, and add fake ones.

    A user with `n` positives draws `min(n, available)` distinct items that they lack, from the
    items that anyone has, and each is added with probability `1 - p`. A user may end with no
    rows. Only one absent item is drawn per positive, so epsilon is nominal, not a guarantee.
    """
    keep_chance = 1 / (1 + math.exp(-epsilon))
    users, items = pairs(rows)
    kept = random.random(len(items)) < keep_chance

    catalogue, in_catalogue = np.unique(items, return_inverse=True)
    sizes = np.diff(rows.indptr)
    available = len(catalogue) - sizes
    # Thinning a uniform sample leaves a uniform sample of binomial size.
    n_added = random.binomial(np.minimum(sizes, available), 1 - keep_chance)
    added = []
    for user in np.flatnonzero(n_added):
        own = in_catalogue[rows.indptr[user] : rows.indptr[user + 1]]
        ranks = random.choice(available[user], n_added[user], replace=False)
        lacking_below_own = own - np.arange(len(own))
        added.append(catalogue[ranks + np.searchsorted(lacking_below_own, ranks, side="right")])

    added_users = np.repeat(np.arange(len(sizes)), n_added)
    return from_pairs(
        np.concatenate([users[kept], added_users]),
        np.concatenate([items[kept], *added]),
        rows.shape,
    )
