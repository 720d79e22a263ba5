"""Made-up rows for the checks of a model, and the check of one that needs no budget."""

import logging
import math
from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, diags_array

from noisyrec.data.matrix import lengths, pairs, positions, resized, without
from noisyrec.serving.histories import Histories

log = logging.getLogger(__name__)


def histories_of(rows: csr_array, real: Histories) -> Histories:
    """Give times to rows that a check has made up: a pair's real events, or else invented ones.

    A pair's events follow from the pair alone, so rows that differ in one user or pair still do.
    Invented ones are mostly recent and often repeated, since those tend to weigh the most.
    """
    # A check may add a user.
    known = real.rows.multiply(resized(rows, real.shape) != 0)
    users, items, ages = real.events()
    kept = np.repeat((real.rows + known).data > real.rows.data, real.counts.data.astype(int))
    new_users, new_items = pairs(without(rows != 0, resized(real.rows, rows.shape) != 0))
    cells = new_users * np.int64(rows.shape[1]) + new_items
    new = np.repeat(np.arange(len(cells)), 1 + cells % 3)
    # Multiples of the golden ratio spread evenly between 0 and 1.
    evenly = (3 * cells[new] + positions(new)) * 0.6180339887 % 1
    # Halved, so that a model that takes its "now" from the latest row gives itself away.
    usual = np.sort(ages[:: 1 + len(ages) // 10_000]) / 2
    return Histories.of_events(
        np.append(users[kept], new_users[new]),
        np.append(items[kept], new_items[new]),
        rows.shape,
        np.append(ages[kept], usual[(evenly**4 * len(usual)).astype(int)]),
        real.in_days,
        real.repeats,
    )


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
