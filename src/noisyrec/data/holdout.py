"""The protocol of Müllner et al. 2024."""

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import pairs, positions
from noisyrec.data.split import TEST, TRAIN, UNUSED, VALID
from noisyrec.errors import UserError


def holdout(rows: csr_array, random: np.random.Generator, valid: float, test: float) -> np.ndarray:
    """The part of each row: per user, `ceil(valid n)` to validate, `ceil(test n)` to test.

    A user who would be left with nothing to train on is unused: at 0.2 and 0.2, one with fewer
    than 3 rows.
    """
    users, _ = pairs(rows)
    sizes = np.diff(rows.indptr)[users]
    # Rounded first: in floating point, 0.28 x 25 is a little above 7.
    n_valid, n_test = (np.ceil(np.round(share * sizes, 9)) for share in (valid, test))
    place = np.empty(len(users), np.int64)
    place[np.lexsort((random.random(len(users)), users))] = positions(users)
    held_out = n_valid + n_test
    parts = np.select(
        [held_out >= sizes, place < n_valid, place < held_out], [UNUSED, VALID, TEST], TRAIN
    )
    if not (parts == TRAIN).any():
        raise UserError("no user has enough positives to split (3 by default). Lower `threshold`.")
    return parts
