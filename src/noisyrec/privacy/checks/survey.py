"""Where a mechanism looks weakest, from running it on the real rows. This proves nothing."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import from_pairs, lengths, pairs, union
from noisyrec.privacy.checks.audit import Perturb

# Every second run gives each item to this many more users, so that rare ones are seen too.
PLANTED_PER_ITEM = 8


@dataclass(frozen=True)
class Suspects:
    """Lists the users, items and rows that a mechanism seems to protect least, the worst first."""

    users: np.ndarray
    items: np.ndarray
    # Real rows, as (user, item): those that were kept most often.
    rows: np.ndarray
    # The mean size of a perturbed profile.
    output_size: float


def survey(perturb: Perturb, rows: csr_array, runs: int, random: np.random.Generator) -> Suspects:
    n_users, n_items = rows.shape
    by_user, by_item = np.zeros((3, n_users)), np.zeros((3, n_items))
    times_kept = np.zeros(rows.nnz)
    for run in range(runs):
        planted = np.repeat(np.arange(n_items), PLANTED_PER_ITEM * (run % 2))
        owners = random.integers(n_users, size=len(planted))
        given = union(rows, from_pairs(owners, planted, rows.shape))
        output = perturb(given, np.arange(n_users), random)
        kept = given.multiply(output)
        for at, matrix in enumerate((given, output, kept)):
            by_user[at] += lengths(matrix)
            by_item[at] += np.bincount(matrix.indices, minlength=n_items)
        times_kept += kept[pairs(rows)]
    return Suspects(
        _descending(_leak(by_user, runs * n_items), random),
        _descending(_leak(by_item, runs * n_users), random),
        np.column_stack(pairs(rows))[_descending(times_kept, random)],
        by_user[1].mean() / runs,
    )


def _leak(counts: np.ndarray, cells: int) -> np.ndarray:
    """Return the larger ratio of a right rate to a wrong one, less a standard error of each."""
    present, output, kept = counts
    added, absent = output - kept, cells - present

    def rate(events: np.ndarray, trials: np.ndarray, side: int) -> np.ndarray:
        return (np.sqrt(events + 0.25) + side / 2) ** 2 / (trials + 1)

    return np.maximum(
        rate(kept, present, -1) / rate(added, absent, +1),
        rate(absent - added, absent, -1) / rate(present - kept, present, +1),
    )


def _descending(values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return the order from the largest value down, with ties broken at random."""
    order = random.permutation(len(values))
    return order[np.argsort(-values[order], kind="stable")]
