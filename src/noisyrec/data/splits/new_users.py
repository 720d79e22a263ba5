"""The protocol of Liang et al. 2018: validation and test users are held out whole."""

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import lengths, pairs, shuffled_positions
from noisyrec.data.splits.holdout import share_of
from noisyrec.data.splits.split import PROFILE, TEST, TRAIN, VALID
from noisyrec.errors import UserError


def new_users(
    rows: csr_array, random: np.random.Generator, *, valid: float, test: float, held_out: float
) -> np.ndarray:
    """`valid` and `test` are shares of the users who have two rows or more; the others train.

    Of such a user's n rows, `ceil(held_out n)` are to be found, and the rest is their profile.
    """
    sizes = lengths(rows)
    drawn = random.permutation(np.flatnonzero(sizes > 1))
    n_test, n_valid = share_of(len(drawn), np.array([test, valid])).astype(int)
    if not 0 < n_test + n_valid < len(drawn):
        raise UserError(
            f"{len(drawn)} users with two rows or more are too few to hold some out. "
            "Lower `valid` and `test` under `new_users`, or `threshold`."
        )
    roles = np.full(len(sizes), TRAIN, np.int8)
    roles[drawn[:n_test]], roles[drawn[n_test : n_test + n_valid]] = TEST, VALID
    users, _ = pairs(rows)
    hidden = (
        shuffled_positions(users, random) < np.minimum(share_of(sizes, held_out), sizes - 1)[users]
    )
    return np.where(hidden | (roles[users] == TRAIN), roles[users], PROFILE)
