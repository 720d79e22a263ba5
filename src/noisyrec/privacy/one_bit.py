"""The one-bit mechanism (Ding et al. 2017), as Müllner et al. 2024 apply it to implicit data."""

import math

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import from_pairs, lengths, pairs, with_values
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

    in_use = np.bincount(items, minlength=rows.shape[1]) > 0
    catalogue, sizes = np.flatnonzero(in_use), lengths(rows)
    available = len(catalogue) - sizes
    # Thinning a uniform sample leaves a uniform sample of binomial size.
    n_added = random.binomial(np.minimum(sizes, available), 1 - keep_chance)
    draws = zip(available[n_added > 0].tolist(), n_added[n_added > 0].tolist(), strict=True)
    ranks = np.concatenate([items[:0], *(random.choice(*draw, replace=False) for draw in draws)])

    # The r-th item that a user lacks lies r places into the catalogue, plus one for each own item
    # below it. With the users laid end to end, one search counts those for all of them.
    added_users = np.repeat(np.arange(len(sizes)), n_added)
    own = users * len(catalogue) + (np.cumsum(in_use) - 1)[items]
    first_lacking = np.cumsum(available, dtype=np.int64) - available
    lacking = np.sort(first_lacking[added_users] + ranks)
    cells = lacking + np.searchsorted(own - np.arange(len(own)), lacking, side="right")
    added = from_pairs(added_users, catalogue[cells - added_users * len(catalogue)], rows.shape)
    return with_values(rows, kept.astype(np.float32)) + added
