"""Two checks beside the replay: of what a model spends, and of one that needs no budget."""

import logging
import math
from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, diags_array

from noisyrec.data.matrix import lengths

log = logging.getLogger(__name__)


def unlike_rows(rows: csr_array, random: np.random.Generator) -> list[csr_array]:
    """Return rows of the same shape: none at all, and the same under other item numbers."""
    shuffled = rows[:, random.permutation(rows.shape[1])]
    return [csr_array(rows.shape, dtype=rows.dtype), shuffled.sorted_indices()]


def own_rows_check(
    scores_of: Callable[[csr_array, np.ndarray], np.ndarray],
    rows: csr_array,
    random: np.random.Generator,
) -> float:
    """Return 0 if some users' scores stay, bit for bit, when all others' rows change; else inf.

    `scores_of(rows, users)` trains on the rows, and scores those users.
    """
    by_size = np.argsort(lengths(rows), kind="stable")
    by_size = by_size[lengths(rows)[by_size] > 0]
    for users in (by_size[:1], by_size[-1:], np.sort(random.permutation(by_size)[:50])):
        theirs = np.isin(np.arange(rows.shape[0]), users).astype(rows.dtype)
        before = scores_of(rows, users)
        for others in unlike_rows(rows, random):
            changed = diags_array(theirs) @ rows + diags_array(1 - theirs) @ others
            if not np.array_equal(before, scores_of(changed.sorted_indices(), users)):
                log.warning("reads other users' rows: they change a user's scores.")
                return math.inf
    return 0.0
