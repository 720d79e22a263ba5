"""Knowing a few of someone's items, can their stored profile be found?

After Narayanan and Shmatikov 2008.
"""

import numpy as np
from scipy.sparse import csr_array

from noisyrec.attacks.contract import Successes, Truth
from noisyrec.data.matrix import from_pairs, lengths, pairs, shuffled_positions, with_values
from noisyrec.parallel import spans

KNOWN_ITEMS = 8
# Each is compared with every stored profile, so a sample keeps the time linear.
MAX_TARGETS = 10_000
BLOCK_CELLS = 1 << 22


def from_rows(rows: csr_array, truth: Truth, random: np.random.Generator) -> Successes:
    """The attacker knows 8 true training items, or all of a user who has fewer.

    They pick the stored profile that matches best, and draw lots among equals.
    """
    stored = np.flatnonzero(lengths(truth.train))
    targets = np.sort(random.permutation(len(stored))[:MAX_TARGETS])
    own = truth.train[stored[targets]]
    owners, items = pairs(own)
    drawn = shuffled_positions(owners, random) < KNOWN_ITEMS
    known = from_pairs(owners[drawn], items[drawn], own.shape)

    by_item = _match_weights(rows[stored]).T.tocsr()
    chances = np.empty(len(targets))
    for block in spans(len(targets), max(1, BLOCK_CELLS // len(stored))):
        scores = (known[block] @ by_item).toarray()
        best = scores == scores.max(axis=1, keepdims=True)
        chances[block] = best[np.arange(len(best)), targets[block]] / best.sum(axis=1)
    return Successes("linked", stored[targets], chances)


def _match_weights(rows: csr_array) -> csr_array:
    """What a known item counts for: more if it is rare, and more in a small profile.

    This is the log odds of drawing it from that profile or all rows, against from all rows alone.
    """
    users, items = pairs(rows)
    share = np.bincount(items)[items] / rows.nnz
    return with_values(rows, np.log1p(1 / lengths(rows)[users] / share))
