"""Knowing a few of someone's items, can their stored profile be found?

After Narayanan and Shmatikov 2008.
"""

import numpy as np
from scipy.sparse import csr_array

from noisyrec.attacks.contract import Successes, Truth
from noisyrec.data.matrix import from_pairs, lengths, pairs, shuffled_positions, with_values

KNOWN_ITEMS = 8
# Each is compared with every stored profile, so a sample keeps the time linear.
MAX_TARGETS = 10_000


def from_rows(rows: csr_array, truth: Truth, random: np.random.Generator) -> Successes:
    """Look for each user's stored profile, knowing 8 of their true training items at most.

    The attacker picks the profile that matches best, and draws lots among equals.
    """
    stored = np.flatnonzero(lengths(truth.train))
    targets = np.sort(random.permutation(len(stored))[:MAX_TARGETS])
    own = truth.train[stored[targets]]
    owners, items = pairs(own)
    drawn = shuffled_positions(owners, random) < KNOWN_ITEMS
    known = from_pairs(owners[drawn], items[drawn], own.shape)

    by_item = _match_weights(rows[stored]).T.tocsr()
    chances = np.empty(len(targets))
    for at, own_items in enumerate(np.split(known.indices, known.indptr[1:-1])):
        scores = np.zeros(len(stored))
        for item in own_items:
            entries = slice(*by_item.indptr[item : item + 2])
            np.add.at(scores, by_item.indices[entries], by_item.data[entries])
        best = scores == scores.max()
        chances[at] = best[targets[at]] / np.count_nonzero(best)
    return Successes("linked", stored[targets], chances)


def _match_weights(rows: csr_array) -> csr_array:
    """Weigh a known item more if it is rare, and more in a small profile.

    This is the log odds of drawing it from that profile or all rows, against from all rows alone.
    """
    users, items = pairs(rows)
    share = np.bincount(items)[items] / rows.nnz
    return with_values(rows, np.log1p(1 / lengths(rows)[users] / share))
