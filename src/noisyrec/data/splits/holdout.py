"""The protocol of Müllner et al. 2024."""

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import lengths, pairs, shuffled_positions
from noisyrec.data.splits.split import TEST, TRAIN, UNUSED, VALID
from noisyrec.errors import UserError


def holdout(
    rows: csr_array,
    random: np.random.Generator,
    valid: float,
    test: float,
    test_users: int | None = None,
) -> np.ndarray:
    """The part of each row: per user, `ceil(valid n)` to validate, `ceil(test n)` to test.

    A user who would be left with nothing to train on is unused: at 0.2 and 0.2, one with fewer
    than 3 rows. `test_users` samples the users who have rows held out; the others only train.
    """
    users, _ = pairs(rows)
    sizes = lengths(rows)[users]
    n_valid, n_test = share_of(sizes, valid), share_of(sizes, test)
    place = shuffled_positions(users, random)
    held_out = n_valid + n_test
    parts = np.select(
        [held_out >= sizes, place < n_valid, place < held_out], [UNUSED, VALID, TEST], TRAIN
    )
    if test_users:
        untested = random.permutation(np.unique(users[parts == TEST]))[test_users:]
        parts[np.isin(users, untested, kind="table")] = TRAIN
    if not (parts == TRAIN).any():
        raise UserError("no user has enough positives to split (3 by default). Lower `threshold`.")
    return parts


def with_validation(
    users: np.ndarray, parts: np.ndarray, random: np.random.Generator, valid: float
) -> np.ndarray:
    """`parts`, with `ceil(valid n)` of each user's n training rows, but never all, to validate."""
    if not valid:
        return parts
    training = np.flatnonzero(parts == TRAIN)
    sizes = np.bincount(users[training])[users[training]]
    drawn = shuffled_positions(users[training], random) < np.minimum(
        share_of(sizes, valid), sizes - 1
    )
    if not drawn.any():
        raise UserError("no user has two training rows, so there is nothing to validate on.")
    parts = parts.copy()
    parts[training[drawn]] = VALID
    return parts


def share_of(sizes: np.ndarray | int, share: np.ndarray | float) -> np.ndarray:
    # Rounded first: in floating point, 0.28 x 25 is a little above 7.
    return np.ceil(np.round(share * sizes, 9))
